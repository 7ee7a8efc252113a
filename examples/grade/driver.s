# Prints fact(1) to fact(3). It takes the place of the student's main.
        .globl  main
main:   li      s0, 1
next:   mv      a0, s0
        jal     fact
        li      a7, 1
        ecall
        li      a0, ' '
        li      a7, 11
        ecall
        addi    s0, s0, 1
        li      t0, 4
        blt     s0, t0, next
        li      a7, 10
        ecall
