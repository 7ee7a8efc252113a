/* `scale` is needed after the call, so it must wait somewhere that the call leaves alone. */
double sample(int channel);

double scaled(int channel, double scale)
{
    return sample(channel) * scale;
}

/* The same holds for `offset`. */
int measure(int x);

int shifted(int x, int offset)
{
    return measure(x) + offset;
}
