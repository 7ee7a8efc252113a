# The rules that need a prototype, on AArch64.
# targets: aapcs64 apple-arm64 win-arm64
# header: int reads_x2(int, int), reads_x1(int, int), ninth(int, int, int, int, int, int, int, int, int);
# header: char wide_index(char *, int), extended_index(char *, int);
# header: struct big { long long a, b, c; }; struct big fills_x8(void);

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

fills_x8:
	stp xzr, xzr, [x8]
	str xzr, [x8, #16]
	ret
