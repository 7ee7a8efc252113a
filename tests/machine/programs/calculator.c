#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static const char *next;
static long sum(void);

static long atom(void)
{
    while (isspace((unsigned char)*next)) next++;
    if (*next == '-') return next++, -atom();
    if (isdigit((unsigned char)*next)) return strtol(next, (char **)&next, 0);
    next++;
    long value = sum();
    next++;
    return value;
}

static long product(void)
{
    long value = atom();
    while (*next == '*' || *next == '/') {
        char operation = *next++;
        long other = atom();
        value = operation == '*' ? value * other : value / other;
    }
    return value;
}

static long sum(void)
{
    long value = product();
    while (*next == '+' || *next == '-') value += *next++ == '+' ? product() : -product();
    return value;
}

int main(void) { next = "2*( 0x10+-(017/4))*(1+2*(3-9))"; printf("%ld\n", sum()); return 0; }
