#include <stdio.h>

__attribute__((noinline)) int interpret(const char *code, int value)
{
    for (;; code++) switch (*code) {
        case 'a': value += 3; break;
        case 'b': value *= 5; break;
        case 'c': value ^= 0x55; break;
        case 'd': value >>= 1; break;
        case 'e': printf("%d\n", value); break;
        case 'f': value = interpret("abd", value); break;
        case 'g': value = -value; break;
        default: return value;
    }
}

int main(void) { return interpret("abcefgedfbe", 4) & 63; }
