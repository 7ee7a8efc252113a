#include <stdio.h>

__attribute__((noinline)) long triangle(int rows, const long *above)
{
    long row[rows + 1];
    for (int i = 0; i < rows; i++) row[i] = above[i] + above[i + 1];
    return rows > 1 ? triangle(rows - 1, row) : row[0];
}

int main(void)
{
    long base[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3};
    printf("%ld\n", triangle(9, base));
    return 0;
}
