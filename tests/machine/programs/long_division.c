#include <stdint.h>
#include <stdio.h>

volatile int64_t dividends[] = {INT64_MAX, -1234567890123456, 77, INT64_MIN + 1};
volatile int64_t divisors[] = {10, -3, 0x100000001};

int main(void)
{
    for (int a = 0; a < 4; a++)
        for (int b = 0; b < 3; b++) {
            long long x = dividends[a], y = divisors[b];
            unsigned long long u = x, v = y;
            printf("%lld %lld %llu %llu %llx %lld\n", x / y, x % y, u / v, u % v, u * v << (a + 30), x >> (11 * b));
        }
    return 0;
}
