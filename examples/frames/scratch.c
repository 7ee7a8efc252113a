/* Frames whose shape is settled at run time, or that are too large to build in one step. */
void fill(void *buffer, unsigned long size);

void aligned(void)
{
    _Alignas(64) float lanes[16];
    fill(lanes, sizeof lanes);
}

void sized(unsigned long count)
{
    char text[count];
    fill(text, count);
}

void large(void)
{
    char page[20000];
    fill(page, sizeof page);
}
