# 32-bit integers in the registers of RV64.
# targets: lp64 lp64f lp64d
# header: void take(unsigned); void passes_zero_extended(void *), passes_sign_extended(void *);
# header: unsigned all_ones(void), minus_one(void), upper_half(long), halved(void *); int truncates(long);
# header: unsigned sum(unsigned, unsigned), sum_of_words(unsigned, unsigned); 
# header: int next(int), previous(int), loads_too_much(void *), packs_bytes(void *), packs_fewer_bytes(void *);

passes_zero_extended:
	lwu a0, 0(a0)  #! integer-extension
	tail take

passes_sign_extended:
	lw a0, 0(a0)
	tail take

all_ones:
	li a0, 0xffffffff  #! integer-extension
	ret

minus_one:
	li a0, -1
	ret

upper_half:
	srli a0, a0, 32  #! integer-extension
	ret

halved:
	lwu a0, 0(a0)
	srli a0, a0, 1
	ret

truncates:
	ret  #! integer-extension

sum:
	add a0, a0, a1  #! integer-extension
	ret

sum_of_words:
	addw a0, a0, a1
	ret

next:
	addi a0, a0, 1  #! integer-extension
	ret

previous:
	blez a0, 1f
	addi a0, a0, -1
1:	ret

packs_bytes:
	lbu t0, 3(a0)
	lbu a0, 0(a0)
	slli t0, t0, 24  #! integer-extension
	or a0, a0, t0
	ret

packs_fewer_bytes:
	lbu t0, 2(a0)
	lbu a0, 0(a0)
	slli t0, t0, 16
	or a0, a0, t0
	ret

loads_too_much:
	ld a0, 0(a0)  #! integer-extension
	ret
