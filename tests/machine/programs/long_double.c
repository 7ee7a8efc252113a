#include <stdio.h>

__attribute__((noinline)) long double horner(const long double *terms, int count, long double x)
{
    return count ? terms[0] + x * horner(terms + 1, count - 1, x) : 0;
}

int main(void)
{
    long double terms[] = {1.5L, -2, 0.25L, 8};
    printf("%.6Lf %d\n", horner(terms, 4, 2.5L), (int)horner(terms, 3, -7));
    return 0;
}
