/* Each `show` line says how the page should give that variable once `stop` is called. */
#include <stdbool.h>
#include <stdint.h>

typedef double metres;
enum colour { RED, GREEN = 5, BLUE = -2 };
struct point { short x; unsigned char y; metres z; };
struct __attribute__((packed)) flags { char tag; int low : 3; unsigned high : 9; struct point at; };

void stop(void) {}

int locals(int n, int b, int c, int d, int e, int f, int g, int h, unsigned char last)
{
    unsigned char byte = 200;           // show byte: 200
    signed char tiny = -56;             // show tiny: -56
    char letter = 'A';                  // show letter: 65 'A'
    long long wide = 4294967295;        // show wide: 4294967295
    unsigned most = -1;                 // show most: 4294967295
    uint64_t huge = -1;                 // show huge: 18446744073709551615
    int address_like = 0x10010000;      // show address_like: 268500992
    bool yes = true;                    // show yes: true
    metres far = 2.5;                   // show far: 2.5
    double least = 5e-324;              // show least: 5e-324
    float tenth = 0.1f;                 // show tenth: 0.1
    long double extended = 1.25;        // show extended: 1.25
    enum colour hue = BLUE;             // show hue: BLUE
    int *nowhere = 0;                   // show nowhere: NULL
    char word[8] = "hi\xff";            // show word: "hi\xff"
    uint8_t bytes[3] = {1, 128, 255};   // show bytes: {1, 128, 255}
    struct point p = {-1, 255, 0.5};    // show p: {x=-1, y=255, z=0.5}
    struct flags bits = {9, -2, 300, p};  // show bits: {tag=9, low=-2, high=300, at={x=-1, y=255, z=0.5}}
    metres row[n];                      // show row[3]: {0.0, 1.5, 3.0}
    short grid[2][n];                   // show grid[2][3]: {{0, 1, 2}, {0, -1, -2}}
    for (int i = 0; i < n; i++) {
        row[i] = 1.5 * i;
        grid[0][i] = i;
        grid[1][i] = -i;
    }
    for (int k = 1; k <= 2; k++) {
        int grows[4 * k];               // show grows[8]: {2, 2, 2, 2, 2, 2, 2, 2}
        for (int i = 0; i < 4 * k; i++)
            grows[i] = k;
        if (k == 2)
            stop();
    }
    return last;                        // show last: 250
}

int main(void)
{
    return locals(3, 0, 0, 0, 0, 0, 0, 0, 250) - 250;
}
