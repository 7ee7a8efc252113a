ENTRY(_start)

MEMORY {
    flash (rx) : ORIGIN = 0x20000000, LENGTH = 64K
    ram (rw) : ORIGIN = 0x80000000, LENGTH = 16K
}

/* Routines in the chip's ROM. */
rom_flash_write = 0x20010000;
rom_start_task = 0x20010040;

SECTIONS {
    .text : { *(.text.start) *(.text*) } > flash
    .rodata : { *(.rodata* .srodata*) } > flash
    .bss : { *(.sbss* .bss*) } > ram
    __stack_top = ORIGIN(ram) + LENGTH(ram);
}
