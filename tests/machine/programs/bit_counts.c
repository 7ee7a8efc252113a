#include <stdio.h>

volatile unsigned long long patterns[] = {1, 0x8000, 0xdeadbeefcafe, ~0ULL};
struct flags { unsigned low : 3; int middle : 9; unsigned high : 20; };

int main(void)
{
    for (int i = 0; i < 4; i++) {
        unsigned long long bits = patterns[i];
        struct flags flags = {bits, bits >> 3, bits >> 12};
        printf("%d %d %d %llx %d %u\n", __builtin_popcountll(bits), __builtin_clzll(bits), __builtin_ctz(bits),
               (unsigned long long)__builtin_bswap64(bits), flags.middle, flags.high);
    }
    return 0;
}
