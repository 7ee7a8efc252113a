# abi: sysv64
# A function that calls keeps what it still needs in preserved registers, and so must save those first.
#   callframe run examples/run/non_leaf.s --call 'sum_of_squares(3, 4)' --trace
        .intel_syntax noprefix
        .globl  sum_of_squares, square
sum_of_squares:
        push    rbp
        mov     rbp, rsp
        push    rbx
        push    r12
        mov     rbx, rsi
        call    square
        mov     r12, rax
        mov     rdi, rbx
        call    square
        add     rax, r12
        pop     r12
        pop     rbx
        pop     rbp
        ret

square: mov     rax, rdi
        imul    rax, rdi
        ret
