/* Each function can be found in one way at least once the symbols are gone. */
#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif
#define APART __attribute__((noipa))

/* With -DPLANTED, a preserved register changes behind the compiler's back. */
#if !defined PLANTED
#define FAULT
#elif defined __riscv
#define FAULT __asm__ volatile("li s5, 77")
#else
#define FAULT __asm__ volatile("movl $77, %ebx")
#endif

volatile int sink;

APART static int only_called(int n) { return sink = n * 5; }
APART static int only_pointed_at(int n) { return sink + n; }
APART static int only_passed(int n) { return sink - n; }
APART __attribute__((used)) static int never_used(int n) { return sink ^ n; }
APART __attribute__((cold)) static void complain(int n) { sink = -n; }
int (*volatile hook)(int) = only_pointed_at;

APART EXPORTED int only_exported(int n) { return n * n + 1; }
APART EXPORTED int applies(int (*f)(int), int n) { return f(n) + hook(n) + only_called(n); }

APART EXPORTED int has_a_table(int k, int n) {
    switch (k) {
    case 0: return n + 11;
    case 1: return n * 3;
    case 2: return n << 4;
    case 3: return n ^ 99;
    case 4: FAULT; return n - 7;
    case 5: return ~n;
    case 6: return n * n;
    }
    return -1;
}

APART EXPORTED int has_a_cold_part(int n) {
    int first = only_called(n);
    if (n < 0) {
        complain(first);
        complain(n);
    }
    return only_called(first) + n;
}

EXPORTED int main(int count, char **words) {
    return applies(only_passed, count) + has_a_table(count, sink) + has_a_cold_part(count);
}
