# What Apple's arm64 does in its own way.
# targets: apple-arm64
# select: stack-clash
# header: int tenth_packed(int, int, int, int, int, int, int, int, int, int);
# header: int tenth_in_a_slot(int, int, int, int, int, int, int, int, int, int);
# header: signed char unsigned_load(char *), signed_load(char *), minus_one(void);
# header: unsigned char overflows(unsigned char), wraps(unsigned char);
# header: char upper_of_two(char *, long, long, long, long, long, long, long, int, unsigned);

_upper_of_two:
	ldr x1, [sp]
	lsr x1, x1, #32
	ldrsb w0, [x0, x1]
	ret

_borrows_x18:
	mov x9, x18
	mov x18, x0  #! reserved-register
	ret

_uses_the_red_zone:
	stur x0, [sp, #-128]
	ldur x0, [sp, #-128]
	ret

_pushes_onto_the_red_zone:
	stur x0, [sp, #-16]
	str x1, [sp, #-16]!  #! red-zone
	add sp, sp, #16
	ldur x0, [sp, #-16]
	ret

_tenth_packed:
	ldr w0, [sp, #4]
	ret

_tenth_in_a_slot:
	ldr w0, [sp, #8]  #! argument-access
	ret

_unsigned_load:
	ldrb w0, [x0]  #! integer-extension
	ret

_signed_load:
	ldrsb w0, [x0]
	ret

_minus_one:
	mov w0, #-1
	ret

_overflows:
	add w0, w0, #1  #! integer-extension
	ret

_wraps:
	add w0, w0, #1
	and w0, w0, #0xff
	ret

_prints_from_a_register:
	stp x29, x30, [sp, #-16]!
	mov x1, x0
	adrp x0, .Lformat@PAGE
	add x0, x0, .Lformat@PAGEOFF
	bl _printf  #! variadic-call
	ldp x29, x30, [sp], #16
	ret

_prints_from_the_stack:
	sub sp, sp, #32
	stp x29, x30, [sp, #16]
	bl _work
	str x0, [sp]
	adrp x0, .Lformat@PAGE
	add x0, x0, .Lformat@PAGEOFF
	bl _printf
	ldp x29, x30, [sp, #16]
	add sp, sp, #32
	ret

_exits_by_system_call:
	sub sp, sp, #16
	mov x16, #1
	svc #0x80

_semicolon_starts_a_comment:
	sub sp, sp, #16 ; add sp, sp, #16
	ret  #! stack-balance

_steps_over_the_guard:
	sub sp, sp, #17, lsl #12  #! stack-clash
	str xzr, [sp]
	add sp, sp, #17, lsl #12
	ret

_frame_not_described:
	.cfi_startproc
	stp x29, x30, [sp, #-16]!  #! unwind-info
	bl _work
	ldp x29, x30, [sp], #16
	ret
	.cfi_endproc

	.cstring
.Lformat:
	.asciz "%ld"
