#include <stdio.h>
#include <string.h>

int main(void)
{
    char composite[9000];
    int last = 0;
    memset(composite, 0, sizeof composite);
    for (int n = 2; n < 9000; n += 1 + 400 * (n > 60))
        if (!composite[n])
            for (int multiple = 2 * (last = n); multiple < 9000; multiple += 97 * n) composite[multiple] = 1;
    printf("%d\n", last);
    return 0;
}
