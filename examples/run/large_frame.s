# abi: sysv64
# Both functions take 40 KiB. On a smaller stack, one meets the guard page and the other leaps over it.
#   callframe run examples/run/large_frame.s --call 'unprobed()' --stack-size 16K
#   callframe run examples/run/large_frame.s --call 'probed()' --stack-size 16K
        .intel_syntax noprefix
        .globl  unprobed, probed
unprobed:
        sub     rsp, 40960
        mov     qword ptr [rsp], 1
        mov     rax, [rsp]
        add     rsp, 40960
        ret

probed: lea     r11, [rsp - 40960]
.Lpage: sub     rsp, 4096
        or      qword ptr [rsp], 0
        cmp     rsp, r11
        jne     .Lpage
        mov     qword ptr [rsp], 1
        mov     rax, [rsp]
        add     rsp, 40960
        ret
