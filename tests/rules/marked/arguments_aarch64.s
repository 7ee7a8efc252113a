# The rules that need a prototype, on AArch64.
# targets: aapcs64 apple-arm64 win-arm64
# header: int reads_x2(int, int), reads_x1(int, int), ninth(int, int, int, int, int, int, int, int, int);
# header: char wide_index(char *, int), extended_index(char *, int);
# header: struct big { long long a, b, c; }; struct big fills_x8(void);
# header: typedef float four __attribute__((vector_size(16))); void take(four), passes_a_vector(four);
# header: four returns_a_vector(four); double returns_a_real(double);
# header: #define EIGHT char *, long long, long long, long long, long long, long long, long long, long long
# header: char wide_load(EIGHT, int, int), narrow_load(EIGHT, int, int), extended_load(EIGHT, int, int);
# header: char widened_in_place(EIGHT, int);
# ignore: unwind-missing

reads_x2:
	add w0, w0, w2  #! argument-access
	ret

reads_x1:
	add w0, w0, w1
	ret

ninth:
	ldr w0, [sp]
	ret

wide_index:
	ldrsb w0, [x0, x1]  #! argument-width
	ret

extended_index:
	ldrsb w0, [x0, w1, sxtw]
	ret

wide_load:
	cbz x0, 1f
	ldr x1, [sp]
	cbz x2, 1f
	ldrsb w0, [x0, x1]  #! argument-width
1:	ret

narrow_load:
	ldrsw x1, [sp]
	ldrsb w0, [x0, x1]
	ret

extended_load:
	ldr x1, [sp]
	ldrsb w0, [x0, w1, sxtw]
	ret

widened_in_place:
	ldrsw x1, [sp]
	str x1, [sp]
	ldr x2, [sp]
	ldrsb w0, [x0, x2]
	ret

fills_x8:
	stp xzr, xzr, [x8]
	str xzr, [x8, #16]
	ret

returns_a_real:
	stp x29, x30, [sp, #-32]!
	str d8, [sp, #16]
	mov v8.16b, v0.16b
	bl work
	mov v0.16b, v8.16b
	ldr d8, [sp, #16]
	ldp x29, x30, [sp], #32
	ret

returns_a_vector:
	stp x29, x30, [sp, #-32]!
	str d8, [sp, #16]
	mov v8.16b, v0.16b
	bl work  #! stale-register
	mov v0.16b, v8.16b
	ldr d8, [sp, #16]
	ldp x29, x30, [sp], #32
	ret

passes_a_vector:
	stp x29, x30, [sp, #-32]!
	str d8, [sp, #16]
	mov v8.16b, v0.16b
	bl work  #! stale-register
	mov v0.16b, v8.16b
	bl take
	ldr d8, [sp, #16]
	ldp x29, x30, [sp], #32
	ret
