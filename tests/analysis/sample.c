/* Ordinary code of many kinds, so that compilers make many kinds of instruction of it. */
typedef unsigned long long u64;
typedef int vector __attribute__((vector_size(16)));
struct record { int key; short small; signed char tiny; u64 wide; double real; char name[200]; };
extern int work(void *, ...);

u64 arithmetic(u64 a, u64 b, int c, unsigned d) { return a * b + (a >> c) - (b << d) + (a ^ ~b) + (-a | b); }
int division(int a, int b, unsigned c, unsigned d) { return a / b + b % a + c / d + d % c + a / 7 + c / 10; }
int bits(unsigned a, unsigned b) { return __builtin_clz(a) + __builtin_ctz(b) + __builtin_popcount(a & ~b); }
unsigned turns(unsigned a, int n) { return __builtin_bswap32(a << n | a >> (32 - n)); }
int choices(int a, int b, unsigned c) { return (a < b ? a : b) + (c > 9) + (a == 3) + (b < 0 ? -b : b); }
double reals(double a, float b, int n) { return a < b ? a * b + n : (int)(a / b) - __builtin_fabs(a); }
long double extended(long double a, int n) { return a > 1 ? a * n : (long long)a; }
vector lanes(vector a, vector b) { return (a + b) * (a > b) ^ a >> 3; }
int fields(struct record *r, int n) { r[n].small += r->tiny; r[n].real = r->key; return r[n + 1].small; }
void copy(struct record *to, struct record *from) { *to = *from; *from = (struct record){0}; }
int atomics(int *p, int old) {
    __sync_synchronize();
    return __sync_val_compare_and_swap(p, old, 1) + __sync_fetch_and_add(p, 2) + __sync_lock_test_and_set(p, 3);
}
int dot(const short *a, const unsigned char *b, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}
void scale(float *restrict a, const float *restrict b, int n) { for (int i = 0; i < n; i++) a[i] += b[i] * 3; }
int array(int n) { int items[n]; return work(items, n, 1.5, 2, 3, 4, 5, 6, 7, 8) + items[1]; }
int pointer(int (*f)(int), int n) { return f(f(n) + n); }
int cases(int k, int x) {
    switch (k) {
    case 0: return work(0) + x;
    case 1: return x * 3;
    case 2: return work(&x);
    case 3: return x << 4;
    case 4: return work(0, x) - 1;
    case 6: __builtin_trap();
    }
    return -1;
}
