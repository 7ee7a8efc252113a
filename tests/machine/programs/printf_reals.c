#include <math.h>
#include <stdio.h>

int main(void)
{
    static const char *const formats[] = {"%f", "%.0f", "%10.2f", "%-+9.1f", "%e", "%.0E", "%g", "%#g", "%.17g",
                                          "%012.3e", "%.1g", "%a"};
    static const double numbers[] = {0, -0.0, 0.5, 2.5, 0.1, 99.9999996, -1e-5, 123456789, 1e100, 0.0001, INFINITY};
    for (int f = 0; f < 12; f++)
        for (int n = 0; n < 11; n++) {
            printf(formats[f], numbers[n]);
            putchar(n < 10 ? '|' : '\n');
        }
    return 0;
}
