#include <stdio.h>

static int moves;

void hanoi(int disks, char from, char to, char spare)
{
    if (!disks) return;
    hanoi(disks - 1, from, spare, to);
    printf("%d: %c to %c\n", ++moves, from, to);
    hanoi(disks - 1, spare, to, from);
}

int main(void) { hanoi(4, 'A', 'C', 'B'); return moves; }
