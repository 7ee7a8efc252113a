/* A variadic function, and a caller with more arguments than any convention has registers for. */
#include <stdarg.h>

int write_formatted(const char *format, va_list arguments);

__attribute__((noinline)) int log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int written = write_formatted(format, arguments);
    va_end(arguments);
    return written;
}

int log_matrix(const int m[9])
{
    return log_line("%d %d %d / %d %d %d / %d %d %d", m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]) > 0;
}
