#include <stdio.h>
#include <string.h>

volatile size_t size = 21;

int main(void)
{
    char text[64], copy[64];
    memset(text, '.', sizeof text);
    memcpy(text, "the quick brown fox jumps", size);
    memmove(text + 4, text, size);
    strncpy(copy, "short", size);
    fwrite(text, 1, 40, stdout);
    printf(" %d %d %d\n", memcmp(text, copy, size) > 0, (int)((char *)memchr(text, 'q', size) - text), copy[20]);
    return 0;
}
