# abi: ilp32
# The result is right, but the caller loses
# a register. Mend it, and the finding goes.
        .globl  sum_of_squares, square
sum_of_squares:
        addi    sp, sp, -16
        sw      ra, 12(sp)
        sw      s0, 8(sp)
        mv      s0, a1
        call    square
        mv      s1, a0
        mv      a0, s0
        call    square
        add     a0, a0, s1
        lw      s0, 8(sp)
        lw      ra, 12(sp)
        addi    sp, sp, 16
        ret

square:
        mul     a0, a0, a0
        ret
