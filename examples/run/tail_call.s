# abi: lp64d
# A call that is the last thing to do can be a jump. The callee then returns for both.
#   callframe run examples/run/tail_call.s --call 'is_even(3)' --trace
        .globl  is_even, is_odd
is_even:
        beqz    a0, yes
        addi    a0, a0, -1
        tail    is_odd
yes:    li      a0, 1
        ret

is_odd: beqz    a0, no
        addi    a0, a0, -1
        tail    is_even
no:     ret
