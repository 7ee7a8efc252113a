#include <stdio.h>
#include <string.h>

volatile size_t size = 10000;

__attribute__((noinline)) int fill(int depth)
{
    char *block = __builtin_alloca(size + depth);
    memset(block, depth, size);
    return depth ? fill(depth - 1) + block[size - 1] : 0;
}

int main(void) { printf("%d\n", fill(4)); return 0; }
