#include <stdio.h>

static int place(int size, int row, unsigned columns, unsigned left, unsigned right)
{
    int count = row == size;
    for (unsigned bit = 1; row < size && bit < 1u << size; bit <<= 1)
        if (!((columns | left | right) & bit))
            count += place(size, row + 1, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    return count;
}

int main(void)
{
    for (int size = 1; size <= 6; size++) printf("%d ", place(size, 0, 0, 0, 0));
    return 0;
}
