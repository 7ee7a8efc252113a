#include <stdarg.h>
#include <stdio.h>

double total(const char *types, ...)
{
    va_list values;
    va_start(values, types);
    double sum = 0;
    for (; *types; types++)
        sum += *types == 'i' ? va_arg(values, int) : *types == 'q' ? va_arg(values, long long) : va_arg(values, double);
    va_end(values);
    return sum;
}

int main(void)
{
    printf("%.2f\n", total("idqdiiiiqddddddddd", 1, 2.5, 1LL << 33, .25, 2, 3, 4, 5, -7LL, 1., 2., 3., 4., 5., 6., 7., 8., 9.));
    return 0;
}
