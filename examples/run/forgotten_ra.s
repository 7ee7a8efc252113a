# abi: ilp32
# The inner call overwrites ra, so on hardware the last ret jumps back into quadruple for ever.
#   callframe run examples/run/forgotten_ra.s --call 'quadruple(5)'
        .globl  quadruple, double
quadruple:
        jal     double
        add     a0, a0, a0
        ret

double: add     a0, a0, a0
        ret
