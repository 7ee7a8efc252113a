"""Cases and sources that the tests of `grade` share."""

RARS = 'version = 1\nsimulator = "rars"\n'
DOUBLING = (
    RARS + '[[case]]\ncall = "twice(5)"\nvalue = 10\npoints = 2\n[[case]]\nstdin = "3\\n"\nstdout = "6"\n'
)
MAIN = ".globl main\nmain: li a7, 5\necall\njal twice\nli a7, 1\necall\nli a7, 10\necall\n"
TWICE = ".globl twice\ntwice: add a0, a0, a0\nret\n"
THRICE = TWICE.replace("add a0, a0, a0", "slli t0, a0, 1\nadd a0, a0, t0")
SUM = """\
sum:    beqz a0, done
        addi sp, sp, -16
        sw ra, 12(sp)
        sw a0, 8(sp)
        addi a0, a0, -1
        jal sum
        lw t0, 8(sp)
        add a0, a0, t0
        lw ra, 12(sp)
        addi sp, sp, 16
done:   ret
"""


def cases(top, *each):
    return top + "".join(f"\n[[case]]\n{case}\n" for case in each)
