        .globl  main
main:   li      a7, 5
        ecall
        jal     fact
        li      a7, 1
        ecall
        li      a0, '\n'
        li      a7, 11
        ecall
        li      a7, 10
        ecall

fact:   addi    sp, sp, -16
        sw      ra, 12(sp)
        mv      s0, a0
        li      a0, 1
        ble     s0, a0, done
        addi    a0, s0, -1
        jal     fact
        mul     a0, a0, s0
done:
        lw      ra, 12(sp)
        addi    sp, sp, 16
        ret
