// abi: aapcs64
// Each level signs its return address with its own sp, so the saved x30 differs from frame to frame.
//   callframe run examples/run/signed_return.s --call 'triangle(4)' --trace
        .globl  triangle
triangle:
        paciasp
        stp     x29, x30, [sp, #-32]!
        mov     x29, sp
        str     x19, [sp, #16]
        mov     x19, x0
        cbz     x0, done
        sub     x0, x0, #1
        bl      triangle
        add     x0, x0, x19
done:   ldr     x19, [sp, #16]
        ldp     x29, x30, [sp], #32
        autiasp
        ret
