#include <stdio.h>

struct pair { double x; int n; };
struct box { int sides[7]; char tag; };

__attribute__((noinline)) struct pair halve(struct pair p) { return (struct pair){p.x / 2, p.n + 1}; }

__attribute__((noinline)) struct box turn(struct box b, int times)
{
    if (!times) return b;
    struct box turned = {.tag = b.tag + 1};
    for (int i = 0; i < 7; i++) turned.sides[(i + 1) % 7] = b.sides[i];
    return turn(turned, times - 1);
}

int main(void)
{
    struct pair p = halve(halve((struct pair){5, 0}));
    struct box b = turn((struct box){{1, 2, 3, 4, 5, 6, 7}, 'a'}, 3);
    printf("%g %d %d %d %c\n", p.x, p.n, b.sides[0], b.sides[6], b.tag);
    return 0;
}
