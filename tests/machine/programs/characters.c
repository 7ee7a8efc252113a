#include <ctype.h>
#include <stdio.h>

int main(void)
{
    unsigned digest = 0;
    for (volatile int c = 0; c < 128; c += 3)
        digest = digest * 33 + !!isalpha(c) + 2 * !!ispunct(c) + 4 * !!isxdigit(c) + 8 * !!iscntrl(c)
               + 16 * !!isupper(c) + toupper(c) + 3 * tolower(c);
    printf("%u\n", digest);
    return 0;
}
