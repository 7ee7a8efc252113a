# The rules that run only when selected, on AArch64.
# targets: aapcs64 apple-arm64 win-arm64
# select: needless-save missed-tail-call
# ignore: unwind-missing

leaf_saves_what_it_leaves_alone:
	str x19, [sp, #-16]!  #! needless-save advice
	add x0, x0, #1
	ldr x19, [sp], #16
	ret

could_jump:
	stp x29, x30, [sp, #-16]!
	bl work  #! missed-tail-call advice
	ldp x29, x30, [sp], #16
	ret
