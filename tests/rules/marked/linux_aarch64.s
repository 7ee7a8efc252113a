# AArch64 on Linux, in a file that is marked for BTI.
# targets: aapcs64
# select: stack-clash
# header: #include <arm_sve.h>
# header: svint32_t whole_z8(svint32_t), part_of_z8(svint32_t), changes_p4(svint32_t), changes_z24(svint32_t);

exported_without_a_pad:
	ret  #! landing-pad

exported_with_a_pad_for_jumps:
	bti j  #! landing-pad
	ret

signing_is_a_pad:
	paciasp
	retaa

returns_by_a_jump:
	bti c
	mov x15, x30
	br x15  #! landing-pad

returns_through_another_register:
	bti c
	mov x15, x30
	ret x15

vfork:
	bti c
	br x30

jumps_to_a_pad_for_calls:
	bti c
	adr x9, 1f
	br x9
1:	bti c  #! landing-pad
	ret

jumps_there_through_x16:
	bti c
	adr x16, 1f
	br x16
1:	bti c
	ret

uses_x18:
	bti c
	mov x18, x0
	ret

no_red_zone:
	bti c
	stur x0, [sp, #-8]  #! below-stack
	ldur x0, [sp, #-8]
	ret

steps_over_the_guard:
	bti c
	sub sp, sp, #17, lsl #12  #! stack-clash
	str xzr, [sp]
	add sp, sp, #17, lsl #12
	ret

steps_within_the_guard:
	bti c
	sub sp, sp, #15, lsl #12
	str xzr, [sp]
	add sp, sp, #15, lsl #12
	ret

calls_far_below_its_last_touch:
	bti c
	stp x29, x30, [sp, #-16]!
	sub sp, sp, #2048  #! stack-clash
	bl work
	add sp, sp, #2048
	ldp x29, x30, [sp], #16
	ret

prints_a_real:
	bti c
	stp x29, x30, [sp, #-16]!
	bl work
	adr x0, .Lformat
	fmov d0, #1.0
	bl printf
	ldp x29, x30, [sp], #16
	ret

	.variant_pcs vector_saves_half
vector_saves_half:
	bti c
	str d16, [sp, #-16]!
	movi v16.4s, #1  #! callee-saved
	ldr d16, [sp], #16
	ret

	.variant_pcs vector_saves_all
vector_saves_all:
	bti c
	str q16, [sp, #-16]!
	movi v16.4s, #1
	ldr q16, [sp], #16
	ret

whole_z8:
	bti c
	addvl sp, sp, #-2
	str p4, [sp, #7, mul vl]
	str z8, [sp, #1, mul vl]
	ptrue p4.s
	mul z8.s, z0.s, z0.s
	add z0.s, p4/m, z0.s, z8.s
	ldr z8, [sp, #1, mul vl]
	ldr p4, [sp, #7, mul vl]
	addvl sp, sp, #2
	ret

part_of_z8:
	bti c
	str q8, [sp, #-16]!  #! callee-saved
	mul z8.s, z0.s, z0.s
	ldr q8, [sp], #16
	ret

changes_p4:
	bti c
	ptrue p4.s  #! callee-saved
	ret

changes_z24:
	bti c
	mul z24.s, z0.s, z0.s
	ret

scalable_frame:
	.cfi_startproc
	bti c
	addvl sp, sp, #-2
	stp x29, x30, [sp, #-16]!
	// CFA = sp + 16 + 16 * VG; x29 and x30 are at sp and sp + 8
	.cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x30 + 16, 0x1e, 0x22
	.cfi_escape 0x10, 29, 2, 0x8f, 0
	.cfi_escape 0x10, 30, 2, 0x8f, 8
	bl work
	ldp x29, x30, [sp], #16
	addvl sp, sp, #2
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc

scalable_frame_too_small:
	.cfi_startproc
	bti c
	addvl sp, sp, #-2
	stp x29, x30, [sp, #-16]!
	// CFA = sp + 16 + 8 * VG; x29 and x30 are at sp and sp + 8
	.cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x30 + 8, 0x1e, 0x22
	.cfi_escape 0x10, 29, 2, 0x8f, 0
	.cfi_escape 0x10, 30, 2, 0x8f, 8
	bl work  #! unwind-info
	ldp x29, x30, [sp], #16
	addvl sp, sp, #2
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc

frame_not_described:
	.cfi_startproc
	bti c
	stp x29, x30, [sp, #-16]!  #! unwind-info
	bl work
	ldp x29, x30, [sp], #16
	ret
	.cfi_endproc

	.section .rodata
.Lformat:
	.asciz "%f"
	.section .note.gnu.property, "a", @note
	.long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0
