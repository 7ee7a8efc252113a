@ abi: aapcs32
@ Euclid's algorithm in Thumb: a conditional return, and a helper that leaves the remainder in r1.
@   callframe run examples/run/thumb_gcd.s --call 'gcd(84, 36)' --trace
        .syntax unified
        .thumb
        .globl  gcd
        .type   gcd, %function
gcd:    cmp     r1, #0
        it      eq
        bxeq    lr
        push    {r4, lr}
        mov     r4, r1
        bl      __aeabi_uidivmod
        mov     r0, r4
        bl      gcd
        pop     {r4, pc}
