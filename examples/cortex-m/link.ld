ENTRY(Reset_Handler)

MEMORY {
    flash (rx) : ORIGIN = 0x08000000, LENGTH = 64K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > flash
    .text : { *(.text*) *(.rodata*) } > flash
    .bss : { __bss_start = .; *(.bss*) __bss_end = .; } > ram
    __StackTop = ORIGIN(ram) + LENGTH(ram);
    __StackLimit = __StackTop - 512;
}
