# abi: ilp32
# An odd n steps over zero and never meets the base case.
#   callframe run examples/run/runaway.s --call 'halve(7)' --stack-size 64K
        .globl  halve
halve:  beqz    a0, done
        addi    sp, sp, -16
        sw      ra, 12(sp)
        addi    a0, a0, -2
        jal     halve
        addi    a0, a0, 1
        lw      ra, 12(sp)
        addi    sp, sp, 16
done:   ret
