# abi: sysv64
# rbp stays put, so each local has one address.
        .intel_syntax noprefix
        .globl  hypotenuse_squared, square
hypotenuse_squared:
        push    rbp
        mov     rbp, rsp
        sub     rsp, 16
        mov     [rbp - 8], rsi
        call    square
        mov     [rbp - 16], rax
        mov     rdi, [rbp - 8]
        call    square
        add     rax, [rbp - 16]
        leave
        ret

square:
        mov     rax, rdi
        imul    rax, rdi
        ret
