# A RARS program. It prints the right sum there, because square happens to leave t0 alone.
#   callframe run examples/run/lost_temporary.s
        .text
main:   li      t0, 10
        li      a0, 3
        jal     square
        add     a0, a0, t0
        li      a7, 1
        ecall
        li      a7, 10
        ecall

square: mul     a0, a0, a0
        ret
