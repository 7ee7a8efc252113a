"""Programs whose deepest frame is reached only through one way of calling by pointer.

A program has one idiom, or two at most, since one call that is not resolved makes the whole `at-least`.
In the texts, `$small` and `$big` are functions, and `$f` is the one to define; other `$` names are private.
"""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from benchmarks.depth_flows import CASTS, FLOWS
from benchmarks.depth_programs import PRELUDE

_COMMON = f"""{PRELUDE}
#define APART __attribute__((noinline))
typedef int (*handler)(int);
"""
_OTHER_FILE = "\n// Another file\n"


class Program(NamedTuple):
    sources: tuple[str, ...]
    least: int
    """What a run must use, if it takes the path that it is meant to."""


def _row(dice: Random, deep: bool = True) -> list[str]:
    """Four handlers. The deep one is never at an end, since compilers emit objects in either order."""
    row = ["$small"] * 4
    row[dice.choice((1, 2))] = "$big" if deep else "$small"
    return row


def _table(dice: Random, deep: bool = True) -> str:
    return "{" + ", ".join(_row(dice, deep)) + "}"


_CALLBACKS = {
    "called": """
        static APART int $apply(handler h, int x) { return h(x) + 1; }
        APART int $f(int x) { return $apply($small, x) + $apply($big, x); }""",
    "tail-called": """
        APART int $apply(handler h, int x) { return h(x + 1); }
        APART int $f(int x) { return $apply($small, x) + $apply($big, x); }""",
    "tail-called after deep work": """
        KEPT int $then(handler done) { $big(1); return done(2); }
        APART int $f(int x) { return $then($small) + 1; }""",
    "deep and tail-called after work": """
        KEPT int $then(handler done, int x) { return done($small(x)); }
        APART int $f(int x) { return $then($big, x) + $then($small, x); }""",
    "passed on": """
        KEPT int $inner(int x, handler h) { return x & 1 ? h(x) : $small(x); }
        KEPT int $outer(handler h) { $small(0); return $inner(roll(), h); }
        APART int $f(int x) { return $outer($big) + 1; }""",
    "registered": """
        static handler $hook = $small;
        KEPT void $register(handler h) { $hook = h; }
        APART int $f(int x) { int y = $hook(x); $register($big); return y; }""",
    "returned": """
        KEPT handler $pick(unsigned n) { return n & 1 ? $big : $small; }
        APART int $f(int x) { return $pick(roll())(x); }""",
    "set through a pointer": """
        KEPT void $choose(handler *h) { if (roll() & 1) *h = $big; }
        APART int $f(int x) { handler h = $small; $choose(&h); return h(x) + 1; }""",
}

_OPS = "struct $ops { handler open, read; };"
_JOB = "struct $link { struct $link *next; };"
_STRUCTS = {
    "const": f"""{_OPS}
        static const struct $ops $a = {{$small, $small}}, $b = {{$small, $big}};
        APART int $f(int x) {{
            const struct $ops *o = roll() & 1 ? &$a : &$b; return o->read(o->open(x));
        }}""",
    "const, as an argument": f"""{_OPS}
        static const struct $ops $a = {{$small, $small}}, $b = {{$small, $big}};
        KEPT int $use(const struct $ops *o, int x) {{ return o->read(o->open(x)); }}
        APART int $f(int x) {{ return $use(&$a, x) + $use(&$b, x); }}""",
    "const, behind a variable": f"""{_OPS}
        static const struct $ops $a = {{$small, $small}}, $b = {{$small, $big}};
        const struct $ops *$device = &$a;
        KEPT void $probe(void) {{ $device = &$b; }}
        APART int $f(int x) {{ int y = $device->read(x); $probe(); return y; }}""",
    "const, in an array": f"""{_OPS}
        static const struct $ops $all[] = {{{{$small, $small}}, {{$small, $big}}}};
        APART int $f(int x) {{ return $all[roll() & 1].read(x) + $all[roll() & 1].open(x); }}""",
    "in RAM": f"""{_OPS}
        struct $ops $live = {{$small, $small}};
        void $patch(struct $ops *);
        APART int $f(int x) {{ int y = $live.read(x); $patch(&$live); return y; }}
        {_OTHER_FILE} {_OPS} int $big(int);
        void $patch(struct $ops *o) {{ if (roll() & 1) o->read = $big; }}""",
    "local": f"""{_OPS}
        KEPT void $patch(struct $ops *o) {{ o->read = $big; }}
        APART int $f(int x) {{ struct $ops o = {{$small, $small}}; $patch(&o); return o.read(x) + 1; }}""",
    "local, container_of": f"""{_JOB} struct $job {{ handler run; long id; struct $link link; }};
        KEPT void $arm(struct $link *l) {{
            ((struct $job *)((char *)l - __builtin_offsetof(struct $job, link)))->run = $big;
        }}
        APART int $f(int x) {{ struct $job j = {{$small, x}}; $arm(&j.link); return j.run(x) + 1; }}""",
    "local, container_of from a list": f"""{_JOB} struct $job {{ handler run; struct $link link; }};
        struct $link *volatile $head;
        KEPT void $arm(void) {{ ((struct $job *)((char *)$head - sizeof(handler)))->run = $big; }}
        APART int $f(int x) {{
            struct $job j = {{$small}}; $head = &j.link; $arm(); $head = 0; return j.run(x) + 1;
        }}""",
    "local, stored by index": """
        static volatile unsigned $slot = 1;
        APART int $f(int x) {
            struct { handler on[2]; } o = {{$small, $small}}; o.on[$slot] = $big; return o.on[1](x) + 1;
        }""",
}


def _gathered(dice: Random, use: str, split: bool = False) -> str:
    struct = "struct $cmd { long id; handler run; }; int $small(int), $big(int);"
    place = '__attribute__((section("$cmds"), used, aligned(sizeof(long))))'
    items = [f"const struct $cmd $cmd{n} {place} = {{{n}, {name}}};" for n, name in enumerate(_row(dice))]
    here, there = (items[:1], items[1:]) if split else (items, [])
    bounds = "extern const struct $cmd __start_$cmds[], __stop_$cmds[];"
    text = "\n".join([struct, *here, bounds, f"APART int $f(int x) {{ {use} }}"])
    return text + "\n".join([_OTHER_FILE, struct, *there]) * split


_INDEXED = "unsigned i = roll() & 7; return i < __stop_$cmds - __start_$cmds ? __start_$cmds[i].run(x) : 0;"
_UNCHECKED = "volatile unsigned i = roll() & 3; return __start_$cmds[i].run(x) + 1;"
_WALK = "for (const struct $cmd *c = __start_$cmds; c < __stop_$cmds; c++)"
_SEARCH = f"x = roll() & 3; {_WALK} if (c->id == x) return c->run(x); return 0;"


def _biased(dice: Random, bias: int, check: str = "") -> str:
    """The base that the compiler folds the bias into lies in another table, or far from any."""
    kind, scope = dice.choice(("int", "long", "unsigned long")), dice.choice(("static", ""))
    more = dice.choice(("", " + 1"))
    if bias < 0:
        kind = "long"
    return f"""
        {scope} const handler $before[] = {_table(dice, False)};
        {scope} const handler $table[] = {_table(dice)};
        {scope} const handler $after[] = {_table(dice, False)};
        KEPT int $others(int x) {{ return $before[roll() & 3](x) + $after[roll() & 3](x); }}
        KEPT int $dispatch({kind} i, int x) {{ {check} return $table[i - ({bias})](x){more}; }}
        APART int $f(int x) {{
            volatile {kind} i = (long)(roll() & 3) + {bias}; return $dispatch(i, x) + $others(x);
        }}"""


def _weak(declared: str, shallow: str, deep: str, call: str) -> str:
    return f"""
        __attribute__((weak)) {declared} = {shallow};
        APART int $f(int x) {{ return {call}; }}
        {_OTHER_FILE} int $small(int), $big(int); {declared} = {deep};"""


_WEAK_FUNCTION = f"""
    __attribute__((weak)) int $hook(int x) {{ return x; }}
    static const handler $table[] = {{$small, $hook}};
    APART int $f(int x) {{ return $table[roll() & 1](x) + 1; }}
    {_OTHER_FILE} int $big(int); int $hook(int x) {{ return $big(x) + 1; }}"""


def _red_zone(dice: Random, access: str) -> str:
    """A leaf that names only the top of its buffer. `n` is the count, and `back` is minus that."""
    kind, width = dice.choice((("char", 1), ("short", 2), ("int", 4), ("long", 8)))
    count = dice.choice((dice.randrange(48, 120), dice.randrange(48, 120), dice.randrange(136, 240))) // width
    return f"""
        static volatile long $n = {count}, $back = -{count};
        APART int $f(int x) {{
            volatile {kind} b[{count}], *end = b + {count};
            long n = $n, back = $back; {access} return end[-1];
        }}"""


def _fixed(texts: dict[str, str]) -> dict[str, Callable[[Random], str]]:
    return {name: lambda _, text=text: text for name, text in texts.items()}


_ONE, _FOUR = "const handler $one[1]", "const handler $table[4]"
_READ_ONE = "(*(const volatile handler *)$one)(x)"
"""Without `volatile`, GCC takes the weak constant at its word."""
IDIOMS: dict[str, dict[str, Callable[[Random], str]]] = {
    "callback": _fixed(_CALLBACKS),
    "ops struct": _fixed(_STRUCTS),
    "gathered table": {
        "indexed": lambda dice: _gathered(dice, _INDEXED),
        "indexed, from two files": lambda dice: _gathered(dice, _INDEXED, split=True),
        "unchecked": lambda dice: _gathered(dice, _UNCHECKED),
        "walked": lambda dice: _gathered(dice, f"{_WALK} x += c->run(x); return x;", split=True),
        "searched": lambda dice: _gathered(dice, _SEARCH),
    },
    "biased table": {
        "by its neighbour's length": lambda dice: _biased(dice, 4),
        "by a little": lambda dice: _biased(dice, dice.choice((1, 2, 3))),
        "upwards": lambda dice: _biased(dice, -dice.choice((2, 3, 4))),
        "by a letter": lambda dice: _biased(dice, ord(dice.choice("0Aa"))),
        "checked above": lambda dice: _biased(dice, 4, "if (i > 7) return 0;"),
        "checked": lambda dice: _biased(dice, 3, "if (i < 3 || i > 6) return 0;"),
    },
    "weak table": {
        "indexed": lambda dice: _weak(_FOUR, _table(dice, False), _table(dice), "$table[roll() & 3](x) + 1"),
        "tail-called": lambda dice: _weak(_FOUR, _table(dice, False), _table(dice), "$table[roll() & 3](x)"),
        "of one pointer": lambda _: _weak(_ONE, "{$small}", "{$big}", _READ_ONE),
        "with a weak function": lambda _: _WEAK_FUNCTION,
    },
    "red zone": {
        "negative index": lambda dice: _red_zone(dice, "end[back] = 1;"),
        "subtracted index": lambda dice: _red_zone(dice, "*(end - n) = 1;"),
        "counted down": lambda dice: _red_zone(dice, "for (long i = -1; i >= back; i--) end[i] = 1;"),
        "counted up to zero": lambda dice: _red_zone(dice, "for (long i = back; i; i++) end[i] = 1;"),
    },
}
"""By family and variant. Only x86-64 has a red zone."""


TRAVELS = {"flow": _fixed(FLOWS), "cast": _fixed(CASTS)}


def _frame(name: str, size: int) -> str:
    return f"KEPT int {name}(int x) {{ char b[{size}]; b[0] = 1; USE(b); return x; }}"


def program(dice: Random, *idioms: tuple[str, str]) -> Program:
    """The first idiom leads to the deep frame, the next to the first, and `entry` to the last."""
    size = dice.choice((dice.randrange(400, 1900), dice.randrange(2100, 4000)))
    first, second, deep = [_COMMON, _frame("small", dice.randrange(1, 40)), _frame("big", size)], [], "big"
    for number, (family, variant) in enumerate(idioms):
        text = (IDIOMS | TRAVELS)[family][variant](dice).replace("$small", "small").replace("$big", deep)
        here, _, there = re.sub(r"\$(\w+)", rf"\1_{number}", text).partition(_OTHER_FILE)
        first.append(here)
        second += [there] * bool(there)
        deep = f"f_{number}"
    first.append(
        f"int entry(void) {{ char b[{dice.randrange(1, 200)}]; USE(b); return {deep}(roll()) + 1; }}\n"
    )
    others = ["\n".join([_COMMON, *second])] if second else []
    return Program(("\n".join(first), *others), 48 if idioms and idioms[0][0] == "red zone" else size)


def side_by_side(*idioms: tuple[str, str]) -> str:
    """One source in which `entry` calls each idiom, and each has functions of its own to call."""
    parts = [_COMMON]
    for number, (family, variant) in enumerate(idioms):
        text = "\n".join([_frame("$small", 8), _frame("$big", 200), TRAVELS[family][variant](Random(number))])
        parts.append(re.sub(r"\$(\w+)", rf"\1_{number}", text))
    calls = " + ".join(f"f_{number}(roll())" for number in range(len(idioms)))
    return "\n".join([*parts, f"int entry(void) {{ return {calls}; }}\n"])
