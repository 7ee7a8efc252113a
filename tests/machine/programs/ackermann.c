#include <stdio.h>

int ackermann(int m, int n)
{
    if (m == 0) return n + 1;
    return ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

int main(void)
{
    for (int m = 0; m < 4; m++) printf("%d\n", ackermann(m, 2));
    return ackermann(2, 3);
}
