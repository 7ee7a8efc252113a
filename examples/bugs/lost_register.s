# abi: sysv64
# Adds up an array. On one path it forgets that rbx belongs to the caller.
    .intel_syntax noprefix
    .text
    .globl sum
sum:
    push rbx
    xor ebx, ebx
.Lnext:
    add rbx, [rdi]
    jo .Loverflow
    add rdi, 8
    dec rsi
    jnz .Lnext
    mov rax, rbx
    pop rbx
    ret
.Loverflow:
    mov rax, -1
    add rsp, 8
    ret
