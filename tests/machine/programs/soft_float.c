#include <stdio.h>

volatile double reals[] = {0.0, -0.0, 1.5, -3.25, 1e10, 0.0625};

int main(void)
{
    for (int a = 0; a < 6; a++)
        for (int b = 2; b < 6; b++) {
            double x = reals[a], y = reals[b];
            volatile float narrow = (float)x;
            printf("%.9g %.9g %.9g %.9g %d%d%d %lld %g\n", x + y, x - y, x * y, x / y, x < y, x == y, x >= y,
                   (long long)x, (double)narrow + (unsigned)b);
        }
    return 0;
}
