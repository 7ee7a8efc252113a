/* A variadic function. */
#include <stdarg.h>

int add_up(int count, va_list terms);

int total(int count, ...)
{
    va_list terms;
    va_start(terms, count);
    int sum = add_up(count, terms);
    va_end(terms);
    return sum;
}
