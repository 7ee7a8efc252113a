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

fact:   li      t0, 1
loop:   beqz    a0, done
        mul     t0, t0, a0
        addi    a0, a0, -1
        j       loop
done:   mv      a0, t0
        ret
