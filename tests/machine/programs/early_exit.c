#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void search(int depth)
{
    if (depth == 6) {
        fputs("found\n", stdout);
        exit(40 + depth);
    }
    search(depth + 1);
    puts("not reached");
}

int main(int argc, char **argv) { search(argc + (argv[argc] != NULL)); return 1; }
