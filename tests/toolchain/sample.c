/* Needs no header, and makes compilers use most of what their listings can hold. */
extern int report(const char *, ...);
extern void fail(void) __attribute__((noreturn));
extern void use(void *);

struct job { int (*run)(int); long id; char name[200]; };

int counter;
static double scale = 1.5;
static const char *const names[] = {"a;b", "#c", "//d", "/*"};

int dispatch(int op, int x) {
    switch (op) {
    case 0: return report("%d\n", x);
    case 1: return x * 7;
    case 2: return report(names[x & 3]) + 1;
    case 3: return counter++;
    case 4: return x >> 1;
    case 5: return x / op;
    case 6: fail();
    }
    return -1;
}

long widen(int *items, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum += items[i] * (long)i;
    return sum;
}

int indirect(struct job *job, int x) { return job->run(x) + job[1].run(x); }
int forward(struct job *job, int x) { return job->run(x); }
double rescale(double x, float y) { return scale *= x / y - 0.25; }
long double extended(long double a, long double b) { return (a - b) / (b * 3); }

void copy(struct job *job) {
    struct job local = *job, empty = {0};
    char large[9000];
    use(&local), use(&empty), use(large);
}

int sized(int count) {
    char buffer[count];
    use(buffer);
    return buffer[0];
}
