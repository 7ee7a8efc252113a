# The rules that run only when selected, on 32-bit Arm.
# targets: aapcs32 aapcs32-vfp
# select: needless-save missed-tail-call stack-clash

leaf_saves_what_it_leaves_alone:
	push {r4, r5}  @ #! needless-save advice
	mov r4, r0
	add r0, r4, #1
	pop {r4, r5}
	bx lr

could_jump:
	push {r4, lr}
	bl work  @ #! missed-tail-call advice
	pop {r4, pc}

skips_a_page:
	sub sp, sp, #0x20000  @ #! stack-clash
	str r0, [sp]
	add sp, sp, #0x20000
	bx lr
