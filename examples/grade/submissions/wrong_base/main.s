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
