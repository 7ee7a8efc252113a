# A shadow call stack in x18, which only the instructions for it declare.
# targets: aapcs64

pushes_and_pops:
	str x30, [x18], #8
	bl work
	ldr x30, [x18, #-8]!
	ret

takes_it_for_scratch:
	mov x18, x0  #! reserved-register
	ret
