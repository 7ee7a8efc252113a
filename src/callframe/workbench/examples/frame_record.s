// abi: aapcs64
// x29 and x30 make a frame record, and the records make a chain.
// Change both 32s to 24 to see a finding. Run plays it.
        .globl  power
power:
        stp     x29, x30, [sp, #-32]!
        mov     x29, sp
        str     x19, [sp, #16]
        mov     x19, x0
        mov     x0, #1
        cbz     x1, done
        mov     x0, x19
        sub     x1, x1, #1
        bl      power
        mul     x0, x0, x19
done:
        ldr     x19, [sp, #16]
        ldp     x29, x30, [sp], #32
        ret
