// Seven arguments: how many go on the stack?
int weigh(int a, int b, int c, int d,
          int e, int f, int g)
{
    return a + b + c + d + e + f + 2 * g;
}

int score(int n)
{
    int result = weigh(n, 2, 3, 4, 5, 6, 7);
    return result + n;
}
