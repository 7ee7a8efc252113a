#include <stdint.h>
#include <stdio.h>

__attribute__((noinline)) int offset(const void *place) { return (uintptr_t)place % 64; }

__attribute__((noinline)) int descend(int depth)
{
    _Alignas(64) volatile int line[4] = {depth};
    return offset((const void *)line) + (depth ? descend(depth - 1) + line[0] : 0);
}

int main(void) { printf("%d\n", descend(5)); return 0; }
