/* A leaf with a few bytes of memory of its own. */
int pick(int a, int b, int which)
{
    volatile int choices[4] = {a, b, a + b, a - b};
    return choices[which & 3];
}
