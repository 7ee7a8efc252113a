"""Programs in which the address of the deep function travels far before it is called, or changes its type.

They are written as in `depth_idioms`. Most set a shallow function first, so that a lost flow shows as a bound
that is too low and not as a pointer that is never set.
"""

# ruff: noqa: E501

_POOL = """
    static _Alignas(16) char $pool[1024]; static unsigned $used;
    KEPT void *$take(unsigned n) { void *p = $pool + $used; $used = ($used + (n + 15 & ~15)) % 512; return p; }"""
_COPY = """
    KEPT void $copy(void *to, const void *from, unsigned n) {
        while (n--) ((volatile char *)to)[n] = ((const char *)from)[n];
    }"""
_QUEUE = f"""{_COPY} static char $ring[64];
    KEPT void $send(const void *item, unsigned n) {{ $copy($ring, item, n); }}
    KEPT void $receive(void *item, unsigned n) {{ $copy(item, $ring, n); }}"""
_TIMER = "struct $timer { struct $timer *next; long when; handler fire; };"
_FIRE = "KEPT int $fire(struct $timer *t, int x) { return t->fire(x) + 1; }"
_HIDE = "KEPT void *$hide(void *p) { static void *volatile kept; kept = p; return kept; }"
_WIDE = "KEPT long $wide(long a, long b, long c) { return $big(a) + b + c; }"

FLOWS = {
    "an argument on the stack": """
        KEPT int $many(int a, int b, int c, int d, int e, int f, int g, int h, int i, handler k) {
            return k(a + b + c + d + e + f + g + h + i) + 1;
        }
        APART int $f(int x) { return $many(x, x, x, x, x, x, x, x, x, $small) + $many(1, 2, 3, 4, 5, 6, 7, 8, x, $big); }""",
    "a struct by value": """
        struct $s { long a, b, c; handler h; long d; };
        KEPT int $use(struct $s s) { return s.h(s.a) + 1; }
        APART int $f(int x) { struct $s s = {x, 1, 2, $small}; $use(s); s.h = $big; return $use(s) + 1; }""",
    "a struct as a result": """
        struct $two { long id; handler h; }; struct $five { long a[4]; handler h; };
        KEPT struct $two $short(int x) { return (struct $two){x, x & 1 ? $big : $small}; }
        KEPT struct $five $long(int x) { return (struct $five){{x}, $short(x).h}; }
        APART int $f(int x) { return $long(roll()).h(x) + 1; }""",
    "a variadic argument": """
        KEPT int $all(int n, ...) {
            __builtin_va_list v; __builtin_va_start(v, n);
            int y = 0; while (n--) { handler h = __builtin_va_arg(v, handler); y += h(n); }
            return y;
        }
        APART int $f(int x) { handler s = $small; return $all(10, s, s, s, s, s, s, s, s, s, $big) + 1; }""",
    "a list of variables": f"""{_TIMER} static struct $timer $a, $b, *$head;
        KEPT void $add(struct $timer *t, handler h) {{ t->fire = h; t->next = $head; $head = t; }}
        APART int $f(int x) {{
            $head = 0; $add(&$a, $small); $add(&$b, $big);
            for (struct $timer *t = $head; t; t = t->next) x += t->fire(x);
            return x;
        }}""",
    "an allocated list": f"""{_POOL} {_TIMER} static struct $timer *$head;
        KEPT void $add(handler h) {{ struct $timer *t = $take(sizeof *t); t->fire = h; t->next = $head; $head = t; }}
        APART int $f(int x) {{
            $head = 0; $add($small); $add($big);
            for (struct $timer *t = $head; t; t = t->next) x += t->fire(x);
            return x;
        }}""",
    "constant ops behind an allocated object": f"""{_POOL}
        struct $ops {{ handler open, read; }}; struct $file {{ long at; const struct $ops *ops; }};
        static const struct $ops $a = {{$small, $small}}, $b = {{$small, $big}};
        KEPT struct $file *$open(int x) {{ struct $file *p = $take(sizeof *p); p->ops = x & 1 ? &$a : &$b; return p; }}
        KEPT int $read(struct $file *p) {{ return p->ops->read(1) + 1; }}
        APART int $f(int x) {{ return $read($open(roll())) + 1; }}""",
    "a small struct copy": f"""{_TIMER} {_FIRE} static struct $timer $live = {{0, 0, $small}};
        KEPT void $set(const struct $timer *t) {{ $live = *t; }}
        APART int $f(int x) {{ struct $timer t = {{0, x, $big}}; $fire(&$live, x); $set(&t); return x; }}""",
    "a large struct copy": """
        struct $s { long before[70]; handler h; long after[9]; };
        static struct $s $live = {{0}, $small}, $spare = {{1}, $big};
        KEPT void $set(struct $s *to, const struct $s *from) { *to = *from; }
        APART int $f(int x) { x = $live.h(x); $set(&$live, &$spare); return x; }""",
    "a copy by bytes": f"""{_COPY} {_TIMER} {_FIRE} static struct $timer $live = {{0, 0, $small}};
        APART int $f(int x) {{
            struct $timer t = {{0, x, $big}}; $fire(&$live, x); $copy(&$live, &t, sizeof t); return x;
        }}""",
    "a queue": f"""{_QUEUE} struct $job {{ long id; handler run; }};
        KEPT void $post(handler h) {{ struct $job j = {{1, h}}; $send(&j, sizeof j); }}
        APART int $f(int x) {{ struct $job j = {{0, $small}}; $post($big); $receive(&j, sizeof j); return j.run(x) + 1; }}""",
    "a queue into an allocated object": f"""{_QUEUE} {_POOL} {_TIMER} {_FIRE}
        KEPT void $post(handler h) {{ $send(&h, sizeof h); }}
        APART int $f(int x) {{
            struct $timer *t = $take(sizeof *t); t->fire = $small; $fire(t, x);
            $post($big); $receive(&t->fire, sizeof t->fire); return $fire(t, x) + 1;
        }}""",
    "a void pointer": f"""{_HIDE}
        APART int $f(int x) {{ handler h = (handler)$hide(roll() & 1 ? $small : $big); return h(x) + 1; }}""",
    "a context pointer": f"""{_TIMER} {_HIDE} static struct $timer $a = {{0, 0, $small}}, $b = {{0, 0, $big}};
        KEPT int $run(void *p) {{ return ((struct $timer *)p)->fire(1) + 1; }}
        APART int $f(int x) {{ return $run(&$a) + $run($hide(&$b)); }}""",
    "an output hook in the frame": """
        struct $sink { handler put; long count; };
        KEPT int $format(struct $sink *s, int x) { s->count++; return s->put(x) + 1; }
        KEPT int $print(handler put, int x) { struct $sink s = {put}; return $format(&s, x) + s.count; }
        APART int $f(int x) { return $print($small, x) + $print($big, x); }""",
    "a writable table": """
        static handler $table[8] = {$small, $small, $small, $small, $small, $small, $small, $small};
        KEPT void $set(unsigned i, handler h) { $table[i] = h; }
        APART int $f(int x) { $set(roll() & 7, $big); return $table[5](x) + 1; }""",
    "a biased writable table": """
        handler $before[4] = {$small, $small, $small, $small}, $table[4] = {$small, $small, $small, $small};
        long $after[4] = {1};
        KEPT void $set(long i, handler h) { $table[i - 4] = h; }
        KEPT int $run(long i) { return $table[i - 'a'](1) + $after[i & 3]; }
        APART int $f(int x) { volatile long i = roll() & 3; $set(i + 4, $big); return $run(i + 'a') + 1; }""",
    "a table that is filled downwards": """
        static struct { long id; handler run; } $table[5];
        KEPT void $fill(__typeof__(&$table[0]) end, int n, handler h) { while (n--) (--end)->run = h; }
        APART int $f(int x) { $table[4].run = $small; $fill($table + 5, 3, $big); return $table[4].run(x) + 1; }""",
    "a table that ends in a null": """
        static const struct $cmd { const char *name; handler run; char flags; } $table[] = {
            {"a", $small}, {"b", $small}, {"c", $big}, {"d", $small}, {0}};
        KEPT const struct $cmd *$find(const struct $cmd *c, int k) {
            for (; c->name; c++) if (*c->name == k) return c;
            return 0;
        }
        APART int $f(int x) { const struct $cmd *c = $find($table, 'a' + (roll() & 7)); return c ? c->run(x) + 1 : 0; }""",
    "a machine of states": """
        APART int $f(int x) {
            handler state = $small, next = $small;
            for (int i = roll() & 7; i; i--) { x += state(x); state = next; if (roll() & 1) next = $big; }
            return x;
        }""",
    "a union": """
        struct $message { int kind; union { long number; handler run; void *data; }; }; static struct $message $m;
        KEPT void $post(int k) { $m.kind = k; if (k) $m.run = k & 1 ? $big : $small; else $m.data = &$m; }
        APART int $f(int x) { $post(roll() & 3); return $m.kind ? $m.run(x) + 1 : 0; }""",
    "an intrusive list": f"""{_POOL} struct $link {{ struct $link *next; }};
        struct $job {{ handler run; long id; struct $link link; }}; static struct $link *$head;
        KEPT void $add(struct $link *l) {{ l->next = $head; $head = l; }}
        static struct $job $own = {{$small}};
        APART int $f(int x) {{
            struct $job *j = $take(sizeof *j); j->run = $big; $head = 0; $add(&$own.link); $add(&j->link);
            for (struct $link *l = $head; l; l = l->next) {{
                struct $job *each = (void *)((char *)l - __builtin_offsetof(struct $job, link));
                x += each->run(x);
            }}
            return x;
        }}""",
    "an atomic exchange": """
        static handler $hook = $small;
        KEPT handler $swap(handler h) { return __atomic_exchange_n(&$hook, h, __ATOMIC_RELAXED); }
        APART int $f(int x) { return $swap(roll() & 1 ? $big : $small)(x) + 1; }""",
    "a packed struct": """
        static struct __attribute__((packed)) $s { char tag; handler run; } $live = {1, $small};
        KEPT void $set(struct $s *s, handler h) { s->run = h; }
        KEPT int $run(struct $s *s) { return s->run(1) + 1; }
        APART int $f(int x) { x = $run(&$live); $set(&$live, $big); return x; }""",
    "an undefined weak function": """
        int $optional(int) __attribute__((weak));
        APART int $f(int x) { return ($optional ? $optional(x) : 0) + $big(x); }""",
}


def _scrambled(hide: str, show: str) -> str:
    """The address of a struct is kept as a number, and a store goes through what is made of that."""
    return f"""{_HIDE} typedef __UINTPTR_TYPE__ $word; static struct $s {{ handler run; }} $live = {{$small}};
        static char $origin[8]; static volatile $word $kept, $key = 0x5a;
        KEPT void $set(void) {{ $word n = $kept; ((struct $s *)({show}))->run = $big; }}
        KEPT int $run(int x) {{ return $live.run(x) + 1; }}
        APART int $f(int x) {{ $word n = ($word)&$live; $kept = {hide}; $set(); return $run(x); }}"""


def _copied(variables: str, callee: str) -> str:
    """Both ends of a copy go through a queue."""
    return f"""{_QUEUE} {variables}
        KEPT void $serve(void) {{ void *p[2]; $receive(p, sizeof p); $copy(p[0], p[1], sizeof $live); }}
        KEPT int $run(int x) {{ return {callee}(x) + 1; }}
        APART int $f(int x) {{ const void *p[] = {{&$live, &$fresh}}; $send(p, sizeof p); $serve(); return $run(x); }}"""


ESCAPES = {
    "of a struct's address, shifted": _scrambled("n >> 2", "n << 2"),
    "of a struct's address, mixed with a key": _scrambled("n ^ $key", "n ^ $key"),
    "of a struct's address, negated": _scrambled("-n", "-n"),
    "of a struct's address, inverted": _scrambled("~n", "~n"),
    "of a struct's address, to a distance": _scrambled("n - ($word)$origin", "n + ($word)$origin"),
    "of a struct's address, with a bias": _scrambled("($word)$hide((void *)n) + 0x1234500", "n - 0x1234500"),
    "in a copy of a variable": _copied(
        "static handler $live = $small; static const handler $fresh = $big;", "$live"
    ),
    "in a copy of an array": _copied(
        "static handler $live[2] = {$small, $small}; static const handler $fresh[2] = {$big, $big};",
        "$live[x & 1]",
    ),
    "in a copy to another struct": _copied(
        "static struct $a { handler run; } $live = {$small}; static const struct $b { handler go; } $fresh = {$big};",
        "$live.run",
    ),
    "of one struct to another with other signatures": f"""{_POOL} {_WIDE}
        struct $a {{ handler run; }}; struct $b {{ long (*go)(long, long, long); }};
        KEPT int $run(struct $a *a) {{ return a->run(1) + 1; }}
        KEPT void $set(struct $b *b) {{ b->go = $wide; }}
        APART int $f(int x) {{
            struct $a *a = $take(sizeof *a); a->run = $small; x = $run(a); $set((void *)a); return x + $run(a);
        }}""",
    "into a queue whose items have two signatures": f"""{_QUEUE} {_WIDE}
        KEPT void $post(void *p) {{ $send(&p, sizeof p); }}
        KEPT long $other(void) {{ long (*h)(long, long, long); $receive(&h, sizeof h); return h(1, 2, 3) + 1; }}
        KEPT int $run(int x) {{ handler h; $receive(&h, sizeof h); return h(x) + 1; }}
        APART int $f(int x) {{
            $post($wide); if (roll() == 77) $other();
            x = $run(x); $post($small); return x + $run(x);
        }}""",
}

CASTS = {
    **ESCAPES,
    "to another signature": f"""{_WIDE} {_TIMER} {_FIRE} static struct $timer $a = {{0, 0, $small}};
        APART int $f(int x) {{ $fire(&$a, x); $a.fire = (handler)$wide; return x; }}""",
    "into a queue": f"""{_QUEUE} {_WIDE} struct $job {{ long id; handler run; }};
        KEPT void $post(handler h) {{ struct $job j = {{1, h}}; $send(&j, sizeof j); }}
        APART int $f(int x) {{
            struct $job j; $post(roll() & 1 ? $small : (handler)$wide); $receive(&j, sizeof j); return j.run(x) + 1;
        }}""",
    "into a queue, as a void pointer": f"""{_QUEUE} {_WIDE} struct $job {{ handler run; }};
        KEPT void $post(void *p) {{ $send(&p, sizeof p); }}
        APART int $f(int x) {{
            struct $job j; $post(roll() & 1 ? (void *)$small : $wide); $receive(&j, sizeof j); return j.run(x) + 1;
        }}""",
    "into a queue, of a function that also fits a call": f"""{_QUEUE} {_WIDE} struct $job {{ handler run; }};
        long (*volatile $proper)(long, long, long) = $wide;
        KEPT long $elsewhere(void) {{ return $proper(1, 2, 3) + 1; }}
        KEPT void $post(void *p) {{ $send(&p, sizeof p); }}
        APART int $f(int x) {{
            struct $job j; $post(roll() & 1 ? (void *)$small : $wide); $receive(&j, sizeof j); return j.run(x) + 1;
        }}""",
    "at the call": f"""{_QUEUE} {_WIDE} struct $job {{ handler run; }};
        KEPT void $post(long (*h)(long, long, long)) {{ $send(&h, sizeof h); }}
        APART int $f(int x) {{
            struct $job j = {{$small}}; j.run(x); $post($wide); $receive(&j, sizeof j);
            return ((long (*)(long, long, long))j.run)(x, 1, 2) + 1;
        }}""",
    "to a number and back": """
        static volatile __UINTPTR_TYPE__ $key = 0x5a5a, $kept;
        KEPT void $keep(handler h) { $kept = (__UINTPTR_TYPE__)h ^ $key; }
        APART int $f(int x) { $keep(roll() & 1 ? $small : $big); handler h = (handler)($kept ^ $key); return h(x) + 1; }""",
    "of one struct to another": f"""{_POOL} {_HIDE}
        struct $base {{ long id; handler run; }}; struct $derived {{ long id; handler start; long more; }};
        KEPT int $run(struct $base *b) {{ return b->run(1) + 1; }}
        APART int $f(int x) {{
            struct $base *b = $take(sizeof *b); struct $derived *d = $take(sizeof *d);
            b->run = $small; d->start = $big; return $run(b) + $run($hide(d));
        }}""",
    "of a struct to an array": """
        static struct $ops { handler open, read, close; } $live = {$small, $small, $small};
        KEPT void $set(struct $ops *o, unsigned i, handler h) { ((handler *)o)[i] = h; }
        APART int $f(int x) { $set(&$live, roll() % 3, $big); USE(&$live); return $live.close(x) + 1; }""",
}
