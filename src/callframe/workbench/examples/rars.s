# Reads a number from Input, and prints twice that.
        .data
answer: .string "Twice that is "

        .text
main:
        li      a7, 5           # read an integer
        ecall
        jal     print_twice
        li      a7, 10          # exit
        ecall

print_twice:
        addi    sp, sp, -16
        sw      s0, 12(sp)
        add     s0, a0, a0
        la      a0, answer
        li      a7, 4           # print a string
        ecall
        mv      a0, s0
        li      a7, 1           # print an integer
        ecall
        lw      s0, 12(sp)
        addi    sp, sp, 16
        ret
