#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    char name[16], rest[40];
    int count, number, sum = 0;
    double scale;
    if (scanf("%15s %d,%lf", name, &count, &scale) != 3) return 1;
    while (count-- && scanf("%i", &number) == 1) sum += number;
    getchar();
    fgets(rest, sizeof rest, stdin);
    int taken = sscanf(rest, "%[a-z]=%x", name + 8, &number);
    printf("%s %g %d %s %d %d %g", name, sum * scale, taken, name + 8, number, atoi(" -12x"), atof("2.5e2"));
    return getchar() == EOF ? 0 : 2;
}
