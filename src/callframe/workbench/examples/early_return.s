@ abi: aapcs32
@ Adds up the digits of a number. One of its two returns is wrong.
        .syntax unified
        .thumb
        .globl  digit_sum
        .type   digit_sum, %function
digit_sum:
        push    {r4, lr}
        cmp     r0, #10
        it      lo
        bxlo    lr
        movs    r1, #10
        bl      __aeabi_uidivmod
        mov     r4, r1
        bl      digit_sum
        add     r0, r0, r4
        pop     {r4, pc}
