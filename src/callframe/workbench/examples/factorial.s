# abi: ilp32
# Move the cursor to see the frame at each line.
# Delete "lw s0" to see a finding. Run plays it.
        .globl  factorial
factorial:
        addi    sp, sp, -16
        sw      ra, 12(sp)
        sw      s0, 8(sp)
        mv      s0, a0
        li      a0, 1
        ble     s0, a0, done
        addi    a0, s0, -1
        call    factorial
        mul     a0, a0, s0
done:
        lw      s0, 8(sp)
        lw      ra, 12(sp)
        addi    sp, sp, 16
        ret
