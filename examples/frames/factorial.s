# A listing as a textbook prints it: a label and instructions, with no directives.
factorial:
        li      t0, 2
        blt     a0, t0, base_case
        addi    sp, sp, -16
        sw      ra, 12(sp)
        sw      s0, 8(sp)
        mv      s0, a0
        addi    a0, a0, -1
        call    factorial
        mul     a0, a0, s0
        lw      s0, 8(sp)
        lw      ra, 12(sp)
        addi    sp, sp, 16
        ret
base_case:
        li      a0, 1
        ret
