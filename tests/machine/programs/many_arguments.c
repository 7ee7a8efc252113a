#include <stdio.h>

__attribute__((noinline)) double mix(char a, short b, int c, long long d, float e, double f, unsigned char g,
                                     int h, double i, long long j, float k, int l, int m, double n)
{
    return a + 2 * b + 3 * c + 4 * d + 5.0 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + l * m - n;
}

int main(void)
{
    printf("%.3f\n", mix(1, -2, 3, 1LL << 40, 0.5f, 0.25, 200, -8, 9.5, -10, 1.5f, 12, 13, 0.125));
    printf("%d %d %d %d %d %d %d %d %d %lld %d\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, 1LL << 50, 11);
    return 0;
}
