# abi: sysv64
# The call that entered main pushed 8 bytes.
# What does puts expect of rsp?
        .intel_syntax noprefix
        .section .rodata
hello:  .string "Hello"

        .text
        .globl  main
main:
        lea     rdi, [rip + hello]
        call    puts
        xor     eax, eax
        ret
