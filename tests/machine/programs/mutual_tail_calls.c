#include <stdio.h>

__attribute__((noinline)) int is_odd(unsigned n);
__attribute__((noinline)) int is_even(unsigned n) { return n ? is_odd(n - 1) : 1; }
int is_odd(unsigned n) { return n ? is_even(n - 1) : 0; }
__attribute__((noinline)) int say(const char *text) { return puts(text); }

int main(void) { say(is_even(301) ? "even" : "odd"); return is_odd(77); }
