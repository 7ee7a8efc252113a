#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    unsigned *items = NULL, sum = 0;
    size_t room = 0;
    for (size_t count = 0; count < 300; count++) {
        if (count == room) items = realloc(items, (room = 2 * room + 3) * sizeof *items);
        items[count] = count ? items[count - 1] * 31 + count : 7;
    }
    for (int i = 0; i < 300; i += 7) sum ^= items[i];
    printf("%#x %zu\n", sum, room);
    free(items);
    return 0;
}
