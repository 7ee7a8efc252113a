# abi: ilp32
# A leaf needs no frame: it calls nothing, so ra is safe, and it keeps to the a and t registers.
#   callframe run examples/run/leaf.s --call 'sum([1, 2, 3, 4], 4)'
        .globl  sum
sum:    li      t0, 0
next:   beqz    a1, done
        lw      t1, 0(a0)
        add     t0, t0, t1
        addi    a0, a0, 4
        addi    a1, a1, -1
        j       next
done:   mv      a0, t0
        ret
