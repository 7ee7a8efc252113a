# The course profile on 32-bit Arm, in divided syntax.
# targets: aapcs32 aapcs32-vfp
# profile: course

forgets_to_return:
	add r0, r0, #1  @ #! control-flow

reads_a_temporary:
	add r0, r0, ip  @ #! unset-register
	mov pc, lr

returns_early:
	stmfd sp!, {v1, lr}
	subs v1, a1, #0
	ldmeqfd sp!, {v1, pc}
	ldrneb a1, [v1]
	ldmfd sp!, {v1, pc}

never_stops:
	push {r4, lr}
	bl never_stops  @ #! slip
	pop {r4, pc}
