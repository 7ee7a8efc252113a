#include <math.h>
#include <stdio.h>

volatile double inputs[] = {0.25, 2, 9.5};

int main(void)
{
    for (int i = 0; i < 3; i++) {
        double x = inputs[i];
        printf("%.8f %.8f %.8f %.8f %g %g %.4f\n", sqrt(x), pow(x, 1.7), log(x), atan2(x, 3), floor(-x), fmod(x, 2),
               sqrtf((float)x));
    }
    return 0;
}
