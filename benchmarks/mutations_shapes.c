/* Small functions for the Arm mutants, with the frames that zlib and lz4 lack. They can also be run:
   every path is taken for some a and b in 0..7, and each value that is computed reaches the result. */
long work(long), fill(long *, long), *cell(long);
double scale(double);

#define SHAPES(n)                                                                                    \
    long leaf##n(long a, long b) { return a * (n + 3) + b; }                                         \
    long kept##n(long a, long b) { long c = work(a + n); return work(b) * a + c * b; }               \
    long early##n(long a, long b) {                                                                  \
        long c = work(a + n);                                                                        \
        if (c & 1) return c + b;                                                                     \
        if (b == 3) return a;                                                                        \
        return work(c) + a + b;                                                                      \
    }                                                                                                \
    long tail##n(long a, long b) { if (a > 4) return n; return work(work(a) + a * b); }              \
    long crowded##n(long a, long b) {                                                                \
        long c = work(n), d = work(a), e = work(b), f = work(c), g = work(d), h = work(e);           \
        return work(f) + a * c + b * d + (e ^ f) + g * h;                                            \
    }                                                                                                \
    long array##n(long a, long b) { long v[8 + 12 * n]; fill(v, a); return v[b] + a; }               \
    long sized##n(long a, long b) { long v[8 + a]; fill(v, n); return v[b] + a; }                    \
    long real##n(long a, long b) {                                                                   \
        double x = scale(a + n), y = scale(b), z = scale(x);                                         \
        return a & 1 ? x * y + z : scale(z) + x + y;                                                 \
    }                                                                                                \
    long pointer##n(long a, long b) { long *p = cell(a); work(b + n); return *p + work(a); }         \
    long cases##n(long a, long b) {                                                                  \
        switch (a) {                                                                                 \
        case 0: return work(b) + n;                                                                  \
        case 1: return work(b + 1) * b;                                                              \
        case 2: return b;                                                                            \
        case 3: return work(work(b)) - b;                                                            \
        case 4: b = work(b);                                                                         \
        case 5: return work(b) ^ b;                                                                  \
        }                                                                                            \
        return 0;                                                                                    \
    }

SHAPES(0) SHAPES(1) SHAPES(2) SHAPES(3) SHAPES(4) SHAPES(5)
