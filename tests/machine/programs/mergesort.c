#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sort(short *items, size_t count)
{
    if (count < 2) return;
    size_t half = count / 2, left = 0, right = half;
    sort(items, half);
    sort(items + half, count - half);
    short *merged = malloc(count * sizeof *merged);
    for (size_t i = 0; i < count; i++)
        merged[i] = right == count || (left < half && items[left] < items[right]) ? items[left++] : items[right++];
    memcpy(items, merged, count * sizeof *merged);
    free(merged);
}

int main(void)
{
    short items[] = {9, -300, 77, 0, 32767, -1, 12, 12, -32768, 5, 41};
    sort(items, 11);
    for (int i = 0; i < 11; i++) printf("%hd ", items[i]);
    return 0;
}
