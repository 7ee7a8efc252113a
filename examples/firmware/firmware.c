/* Two tasks, a table of commands and a timer interrupt, for RV32 with no operating system. */
#define NOINLINE __attribute__((noinline))
#define UART (*(volatile char *)0x10000000)
#define SENSOR (*(volatile unsigned *)0x10001000)

unsigned checksum(const char *data, unsigned size);       /* start.s */
void rom_flash_write(const void *data, unsigned size);    /* in the chip's ROM */
void rom_start_task(void (*task)(void), void *stack_top); /* likewise */

struct setting { struct setting *first, *next; char name; };
struct setting *settings;
void (*volatile on_tick)(void);
static volatile unsigned ticks;

static NOINLINE void send(const char *data, unsigned size) {
    for (unsigned i = 0; i < size; i++) UART = data[i];
    UART = checksum(data, size);
}

static NOINLINE void print_settings(const struct setting *each) {
    for (; each; each = each->next) {
        send(&each->name, 1);
        print_settings(each->first);
    }
}

static void command_ping(void) { UART = '!'; }
static void command_list(void) { print_settings(settings); }
static void command_save(void) {
    char page[256];
    for (unsigned i = 0; i < sizeof page; i++) page[i] = UART;
    rom_flash_write(page, sizeof page);
}

static void (*const commands[])(void) = {command_ping, command_list, command_save};

void console_task(void) {
    for (;;) {
        unsigned number = UART - '0';
        if (number < sizeof commands / sizeof *commands) commands[number]();
    }
}

void sensor_task(void) {
    char samples[48];
    for (;;) {
        for (unsigned i = 0; i < sizeof samples; i++) samples[i] = SENSOR;
        send(samples, sizeof samples);
    }
}

static void heartbeat(void) {
    char message[] = {'t', ticks};
    send(message, sizeof message);
}

__attribute__((interrupt)) void timer_isr(void) {
    ticks++;
    if (on_tick) on_tick();
}

static _Alignas(16) char console_stack[768], sensor_stack[384];

int main(void) {
    on_tick = heartbeat;
    rom_start_task(console_task, console_stack + sizeof console_stack);
    rom_start_task(sensor_task, sensor_stack + sizeof sensor_stack);
    return 0;
}
