# Reset code, and a routine in assembly that no compiler's report would cover.
    .section .text.start, "ax"
    .globl _start
_start:
    la sp, __stack_top
    la t0, timer_isr
    csrw mtvec, t0
    call main
1:  wfi
    j 1b

# unsigned checksum(const char *data, unsigned size): adds up to 63 bytes, by way of a copy.
    .text
    .globl checksum
checksum:
    addi sp, sp, -64
    andi a1, a1, 63
    mv t0, sp
    li a2, 0
1:  beqz a1, 2f
    lbu t1, 0(a0)
    sb t1, 0(t0)
    add a2, a2, t1
    addi a0, a0, 1
    addi t0, t0, 1
    addi a1, a1, -1
    j 1b
2:  mv a0, a2
    addi sp, sp, 64
    ret
