#include <limits.h>
#include <stdio.h>

int main(void)
{
    static const char *const formats[] = {"%d", "%5d", "%-5d", "%05d", "%+d", "% d", "%.3d", "%8.4d", "%.0d", "%u",
                                          "%x", "%#X", "%#o", "%#010x", "%hhd", "%hu", "%i%%"};
    static const int numbers[] = {0, 7, -42, 70000, INT_MIN};
    for (int f = 0; f < 17; f++)
        for (int n = 0; n < 5; n++) {
            printf(formats[f], numbers[n]);
            putchar(n < 4 ? '|' : '\n');
        }
    return printf("%lld %llu %*d %-*.*s| %3c\n", LLONG_MIN, ULLONG_MAX, -4, 1, 6, 2, "text", 'z');
}
