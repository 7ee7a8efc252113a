/* A function that calls nothing, one that calls, and one that only passes control on. */
int measure(int x);

int twice(int x)
{
    return 2 * x;
}

int measure_plus_one(int x)
{
    return measure(x) + 1;
}

int measure_twice(int x)
{
    return measure(2 * x);
}
