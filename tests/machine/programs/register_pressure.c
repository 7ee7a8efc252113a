#include <stdio.h>

__attribute__((noinline)) unsigned stir(unsigned x) { return x * 2654435761u >> 7; }

int main(void)
{
    unsigned a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13;
    double x = 0.5, y = 1.25;
    for (int round = 0; round < 6; round++) {
        a += stir(m), b ^= stir(a), c += stir(b), d ^= c, e += d, f ^= e, g += stir(f);
        h ^= g, i += h, j ^= stir(i), k += j, l ^= k, m += l, x += y, y += a % 8;
        printf("%x %g\n", a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k ^ l ^ m, x);
    }
    return 0;
}
