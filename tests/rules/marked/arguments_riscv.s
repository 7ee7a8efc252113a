# The rules that need a prototype, on RISC-V.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
# header: int reads_a2(int, int), reads_a1(int, int), saves_without_a_frame(int), reads_unnamed(int, ...);

reads_a2:
	xor a0, a0, a2  #! argument-access
	ret

reads_a1:
	xor a0, a0, a1
	ret

saves_without_a_frame:
	sd s0, 0(sp)  #! argument-access
	li s0, 1
	ld s0, 0(sp)
	ret

reads_unnamed:
	xor a0, a0, a2
	ret
