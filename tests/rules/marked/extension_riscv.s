# Narrow integers in the registers of RISC-V.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
# header: signed char byte_by_zeros(void *), byte_by_sign(void *); unsigned short half_by_sign(void *);

byte_by_zeros:
	lbu a0, 0(a0)  #! integer-extension
	ret

byte_by_sign:
	lb a0, 0(a0)
	ret

half_by_sign:
	lh t0, 0(a0)  #! integer-extension
	mv a0, t0
	ret
