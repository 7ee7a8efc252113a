#include <stdio.h>

void sort(int *items, int count, int (*before)(int, int))
{
    if (count < 2) return;
    int pivot = items[count - 1], split = 0;
    for (int i = 0; i < count; i++)
        if (i == count - 1 || before(items[i], pivot)) {
            int kept = items[i];
            items[i] = items[split];
            items[split++] = kept;
        }
    sort(items, split - 1, before);
    sort(items + split, count - split, before);
}

static int up(int a, int b) { return a < b; }
static int down(int a, int b) { return a > b; }

int main(void)
{
    int items[24];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 24; i++) items[i] = i * 37 % 29 - 11;
        sort(items, 24, round ? down : up);
        for (int i = 0; i < 24; i++) printf("%+d%c", items[i], i < 23 ? ' ' : '\n');
    }
    return 0;
}
