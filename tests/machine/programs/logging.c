#include <stdarg.h>
#include <stdio.h>

void say(const char *format, ...)
{
    char line[96];
    va_list values, again;
    va_start(values, format);
    va_copy(again, values);
    int length = vsnprintf(line, 12, format, values);
    fprintf(stdout, "[%s] %d: ", line, length);
    vprintf(format, again);
    va_end(again);
    va_end(values);
}

int main(void)
{
    say("%s %d %f %lld %c %d %d %d %g\n", "disk", -4, 2.75, 1LL << 45, 'x', 6, 7, 8, 1e-9);
    return 0;
}
