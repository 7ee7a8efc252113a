// Change the ABI or the optimisation level,
// and see what becomes of the locals.
#include <stdio.h>

int sum(const int *numbers, int count)
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += numbers[i];
    return total;
}

int main(void)
{
    int primes[5] = {2, 3, 5, 7, 11};
    int total = sum(primes, 5);
    printf("The sum is %d\n", total);
    return 0;
}
