# The course profile on AArch64.
# targets: aapcs64 apple-arm64 win-arm64
# profile: course

forgets_to_return:
	add x0, x0, #1  #! control-flow

reads_a_temporary:
	add x0, x0, x9  #! unset-register
	ret

reads_the_result_address:
	str x0, [x8]
	ret

never_stops:
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	bl never_stops  #! slip
	ldp x29, x30, [sp], #16
	ret
