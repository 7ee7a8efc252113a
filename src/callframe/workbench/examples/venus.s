# Prints 1 + 2 + ... + 5. Venus takes the number
# of a service in a0, and its argument in a1.
main:
        li      a0, 5
        jal     sum
        mv      a1, a0
        li      a0, 1           # print an integer
        ecall
        li      a0, 10          # exit
        ecall

sum:
        beqz    a0, done
        addi    sp, sp, -16
        sw      ra, 12(sp)
        sw      a0, 8(sp)
        addi    a0, a0, -1
        jal     sum
        lw      t0, 8(sp)
        add     a0, a0, t0
        lw      ra, 12(sp)
        addi    sp, sp, 16
done:
        ret
