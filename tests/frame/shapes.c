/* One function for each way in which compilers shape a frame. It needs no header. */
typedef __builtin_va_list va_list;
struct big { long words[6]; };

void use(void *p);
long next(long value);
long ten(long, long, long, long, long, long, long, long, long, long);
long unknown();
void walk(const char *format, va_list arguments);
void take(struct big value);
_Noreturn void fail(void);
__attribute__((cold)) void complain(long value);
extern long counter;

long nothing(long a) { return a + 1; }
long global(void) { return counter; }
long tail(long a) { return next(a + 1); }
long keeps(long a, long b, long c) { return next(a) * next(b) + next(c) + a + b + c; }
long scratch(long i) { volatile long cells[6]; cells[0] = i; cells[i] = 1; return cells[5]; }
long buffer(long a) { char text[100]; long count = a; use(text); use(&count); return count + text[3]; }
long early(long a, long b) { if (a == 0) return 1; return next(a) + next(b) + a; }
long passes(long a) { return ten(a, 1, 2, 3, 4, 5, 6, 7, 8, next(a)) + 1; }
long passes_unknown(long a) { return unknown(a, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L) + 1; }
long copies(struct big *p) { take(*p); return 1; }
long receives(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return i - j; }
long stops(long a) { if (a < 0) fail(); return next(a) + 1; }
long rare(long a, long b) { long r = next(a); if (r < 0) { complain(b); complain(a); fail(); } return r + b; }
long large(void) { char page[40000]; use(page); return page[0]; }
long two_pages(void) { char page[9000]; use(page); return page[0]; }
long aligned(void) { _Alignas(64) char lanes[64]; use(lanes); return lanes[0]; }
long sized(long n) { char text[n]; use(text); return ten(n, 1, 2, 3, 4, 5, 6, 7, 8, 9) + text[0]; }
long aligned_and_sized(long n) { _Alignas(64) char lanes[64]; use(lanes); use(__builtin_alloca(n)); return lanes[0]; }

long formats(const char *format, ...)
{
    va_list arguments;
    __builtin_va_start(arguments, format);
    walk(format, arguments);
    __builtin_va_end(arguments);
    return 0;
}

long chooses(long a, long b)
{
    char text[24];
    switch (a) {
    case 0: return next(b) + 1;
    case 1: use(text); return text[0];
    case 2: return next(b + 2) * b;
    case 3: return ten(b, 1, 2, 3, 4, 5, 6, 7, 8, 9) + 3;
    case 4: return b * 7;
    case 5: return next(next(b)) - 2;
    default: return 0;
    }
}
