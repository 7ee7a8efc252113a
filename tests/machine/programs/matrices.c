#include <stdio.h>

__attribute__((noinline)) void multiply(float out[4][4], float left[4][4], float right[4][4])
{
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            out[i][j] = 0;
            for (int k = 0; k < 4; k++) out[i][j] += left[i][k] * right[k][j];
        }
}

int main(void)
{
    float a[4][4], b[4][4], c[4][4];
    for (int i = 0; i < 16; i++) a[i / 4][i % 4] = i * 0.5f - 3;
    multiply(b, a, a);
    multiply(c, b, a);
    printf("%g %g %g\n", c[0][0], c[1][2], c[3][3]);
    return 0;
}
