/* The corners of C that shape a frame. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
extern int work(void *, ...);

struct big {
    long a[40];
};

struct pair {
    int a, b, c;
};
extern struct big make(struct big);
extern struct pair pair_of(int);
extern long long wide(long long, double);

int variable_array(int n) {
    char a[n];
    return work(a) + a[0];
}

int array_in_a_loop(int n) {
    int s = 0;
    while (n--) {
        int a[n + 1];
        s += work(a);
    }
    return s;
}

int allocas(int n) {
    int s = 0;
    while (n--)
        s += work(__builtin_alloca(n));
    return s;
}

int over_aligned(int n) {
    _Alignas(64) char a[200];
    return work(a, n) + a[3];
}

int over_aligned_and_variable(int n) {
    _Alignas(128) char a[200];
    char b[n];
    return work(a, b, 1, 2, 3, 4, 5, 6, 7, 8) + a[3];
}

int large(int n) {
    char a[100000];
    a[n] = 1;
    return work(a) + 1;
}

int large_and_variable(int n) {
    char a[20000], b[n];
    return work(a, b) + 1;
}

int sum(int n, ...) {
    va_list v;
    va_start(v, n);
    double s = 0;
    while (n--)
        s += va_arg(v, double) + va_arg(v, int);
    va_end(v);
    return s;
}

int logs(const char *format, ...) {
    va_list v;
    va_start(v, format);
    int n = vprintf(format, v);
    va_end(v);
    return n;
}

struct big by_value(struct big b) {
    b.a[1]++;
    return make(make(b));
}

int through_pointers(struct pair (*f)(int), int (*g)(int)) {
    return f(1).a + g(2) + pair_of(3).c + f(g(4)).b;
}

long long wide_arithmetic(long long a, long long b) { return wide(a / b, a % b) / b; }

long double long_reals(long double a, double b) { return a * b + work(&a, a, b) * a; }

int interpret(const unsigned char *code) {
    static const void *const steps[] = {&&add, &&call, &&stop};
    int x = 0;
    goto *steps[*code++];
add:
    x++;
    goto *steps[*code++];
call:
    x += work(&x);
    goto *steps[*code++];
stop:
    return x;
}

int interpret_offsets(const unsigned char *code) {
    static const int steps[] = {&&add - &&add, &&call - &&add, &&stop - &&add};
    int x = 0;
    goto *(&&add + steps[*code++]);
add:
    x++;
    goto *(&&add + steps[*code++]);
call:
    x += work(0);
    goto *(&&add + steps[*code++]);
stop:
    return x;
}

int choose(int k, int x) {
    switch (k) {
    case 0:
        return work(0) + x;
    case 1:
        return x * 3;
    case 2:
        abort();
    case 3:
        return work(&x);
    case 4:
        return 9;
    case 5:
        exit(x);
    case 7:
        return work(0, x);
    default:
        __builtin_unreachable();
    }
}

__attribute__((cold)) extern void complain(int);
__attribute__((noreturn)) extern void give_up(int);

int has_a_cold_part(int x) {
    int y = work(0);
    if (x < 0) {
        complain(y);
        complain(x);
    }
    if (y == 7)
        give_up(x);
    return x + y;
}

int catches(jmp_buf where) {
    volatile int n = 0;
    if (setjmp(where))
        return n;
    n = work(where);
    longjmp(where, 1);
}

static void release(int *p) { work(p); }

int cleans_up(int n) {
    __attribute__((cleanup(release))) int held = n;
    return work(0) + work(&held);
}

_Thread_local int counter;

int counts(int n) { return counter += work(0) + n; }

void *caller(void) { return (char *)__builtin_return_address(0) + (size_t)__builtin_frame_address(0); }

static __attribute__((noinline)) int helper(int a, int b, int c) { return a * b + c; }

int uses_a_helper(int a, int b, int c) { return helper(a, b, c) + helper(c, a, b) * a; }

int depth(int n) { return n < 2 ? work(0) : depth(n - 1) * depth(n - 2) + n; }
#ifdef __x86_64__
__attribute__((ms_abi)) extern int ms_work(int, double, int, int, int);
__attribute__((sysv_abi)) extern int sysv_work(int, double, int);

__attribute__((ms_abi)) int ms_calls_sysv(int a, double b) { return sysv_work(a, b, 1) * b + a; }

__attribute__((sysv_abi)) int sysv_calls_ms(int a, double b) { return ms_work(a, b, 1, 2, 3) * b + a; }

__attribute__((ms_abi)) int ms_calls_ms(int a, double b, int c, int d, int e) {
    return ms_work(e, b, d, c, a) * b + a;
}

__attribute__((ms_abi)) int ms_through_a_pointer(int a, double b, __attribute__((sysv_abi)) int (*f)(int)) {
    return f(a) * b + a;
}

__attribute__((sysv_abi)) int sysv_through_a_pointer(int a, __attribute__((ms_abi)) int (*f)(int)) {
    return f(a) + f(a + 1) + a;
}
#endif
#ifdef __i386__
__attribute__((stdcall)) extern int std_work(int, int);

__attribute__((stdcall)) int is_stdcall(int a, int b, int c) { return std_work(a, b) + c; }

__attribute__((stdcall)) struct pair stdcall_result(int a) {
    struct pair p = {a, std_work(a, a), 0};
    return p;
}

__attribute__((fastcall)) int is_fastcall(int a, int b, int c) { return std_work(a, b) + c; }

__attribute__((thiscall)) int is_thiscall(int *self, int b) { return std_work(*self, b) + b; }

__attribute__((regparm(3))) int in_registers(int a, int b, int c) { return work(0, a) + b * c; }

int mixes_pointers(__attribute__((stdcall)) int (*f)(int, int), int (*g)(int)) {
    int s = 0;
    for (int i = 0; i < 9; i++)
        s += i & 1 ? f(i, g(s)) : g(f(s, i));
    return s;
}
#endif
