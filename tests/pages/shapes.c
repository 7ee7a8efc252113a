/* Frames of many shapes, all of which `main` builds. */
#include <stdarg.h>

#define APART __attribute__((noinline))
struct pair { int low, high; };
volatile int three = 3;

APART void fill(int *words, int count) { while (count--) words[count] = count + 40; }

APART int leaf(int n)
{
    volatile int early = n, late;
    if (n > 2)
        late = 7;
    else
        late = 9;
    return early + late;
}

APART int variadic(int count, ...)
{
    va_list rest;
    va_start(rest, count);
    int sum = 0;
    while (count--)
        sum += va_arg(rest, int);
    va_end(rest);
    return sum;
}

APART int aligned(void)
{
    _Alignas(64) int lanes[16];
    fill(lanes, 2);
    return lanes[1];
}

APART int sized(int count)
{
    int first[count];
    fill(first, count);
    int second[count + 2];
    fill(second, 1);
    return first[1] + second[0] + variadic(9, 1, 2, 3, 4, 5, 6, 7, 8, count);
}

APART int both(int count)
{
    _Alignas(32) struct pair pair;
    int words[count];
    fill(&pair.low, 1);
    fill(words, 1);
    return pair.low + words[0];
}

APART int descend(int n) { return n ? descend(n - 1) * descend(0) + n : 1; }

int main(void)
{
    int sum = leaf(three) + leaf(three - 2) + aligned() + sized(three) + both(three) + descend(three - 1);
    return sum == 0;
}
