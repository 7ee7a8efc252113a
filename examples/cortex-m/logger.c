/* A data logger for a Cortex-M4F: a main loop that filters samples, and three interrupt handlers. */
#include <stdint.h>

#define DEVICE(address) (*(volatile uint32_t *)(address))
#define ADC_DATA DEVICE(0x4001204C)
#define UART_DATA DEVICE(0x40011004)
#define SEPARATE __attribute__((noinline))

static volatile uint16_t samples[64];
static volatile uint32_t newest, ticks;

SEPARATE static void send(const char *text) {
    while (*text)
        UART_DATA = *text++;
}

SEPARATE static void send_number(uint32_t number) {
    char digits[12], *first = digits + sizeof digits;
    *--first = 0;
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    send(first);
}

SEPARATE static float median(void) {
    float sorted[64];
    for (int count = 0; count < 64; count++) {
        float volts = samples[count] * (3.3f / 4096);
        int place = count;
        for (; place > 0 && sorted[place - 1] > volts; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = volts;
    }
    return sorted[32];
}

void SysTick_Handler(void) { ticks++; }

void ADC_Handler(void) { samples[newest++ % 64] = ADC_DATA; }

void UART_Handler(void) {
    if (UART_DATA == 't')
        send_number(ticks);
}

void Default_Handler(void) {
    for (;;) {}
}

extern uint32_t __bss_start[], __bss_end[], __StackTop[];

void Reset_Handler(void) {
    DEVICE(0xE000ED88) |= 15 << 20; /* Turns the FPU on. */
    for (volatile uint32_t *word = __bss_start; word < __bss_end; word++)
        *word = 0;
    for (;;)
        send_number(median() * 1000);
}

__attribute__((used, section(".vectors"))) static void *const vectors[] = {
    __StackTop, Reset_Handler, Default_Handler, Default_Handler, [15] = SysTick_Handler, ADC_Handler, UART_Handler,
};
