/* A small function that calls others: it saves registers, keeps a buffer and aligns its calls. */
int read_block(int file, unsigned char *block, int size);
unsigned mix(unsigned sum, const unsigned char *block, int length);

unsigned checksum(int file, unsigned seed)
{
    unsigned char block[40];
    unsigned sum = seed;
    int length;

    while ((length = read_block(file, block, sizeof block)) > 0)
        sum = mix(sum, block, length);
    return sum;
}
