/* A variadic function stores its argument registers in its frame, so that va_arg can walk them.
 *   callframe run examples/run/variadic.c --call 'mean(3, 1.5, 2.5, 5.0)' --trace
 */
#include <stdarg.h>
#include <stdio.h>

double mean(int count, ...)
{
    va_list numbers;
    va_start(numbers, count);
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += va_arg(numbers, double);
    va_end(numbers);
    printf("%d numbers, sum %.1f\n", count, sum);
    return sum / count;
}
