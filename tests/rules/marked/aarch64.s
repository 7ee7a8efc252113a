# What all systems ask of AArch64 code.
# targets: aapcs64 apple-arm64 win-arm64
# ignore: unwind-missing

full_frame:
	stp x29, x30, [sp, #-48]!
	mov x29, sp
	stp x19, x20, [sp, #16]
	stp d8, d9, [sp, #32]
	mov x19, x0
	fmov d8, d0
	bl work
	add x0, x0, x19
	fadd d0, d0, d8
	ldp d8, d9, [sp, #32]
	ldp x19, x20, [sp, #16]
	ldp x29, x30, [sp], #48
	ret

never_saves:
	mov w19, w0  #! callee-saved
	ret

saves_half:
	str w19, [sp, #-16]!
	mov x19, x0  #! callee-saved
	ldr w19, [sp], #16
	ret

swaps_in_a_preserved_register:
	cas x19, x1, [x0]  #! callee-saved
	ret

status_in_a_preserved_register:
	stxr w20, x1, [x0]  #! callee-saved
	ret

steps_a_preserved_base:
	ld1 {v0.4s}, [x21], #16  #! callee-saved
	ret

changes_only_upper_halves:
	mov v8.d[1], x0
	xtn2 v9.16b, v0.8h
	ld1 {v10.s}[3], [x0]
	ret

changes_a_low_element:
	ld1 {v10.s}[1], [x0]  #! callee-saved
	ret

list_runs_into_v8:
	ld4 {v5.4s, v6.4s, v7.4s, v8.4s}, [x0]  #! callee-saved
	ret

scalable_alias_of_v8:
	dup z8.s, w0  #! callee-saved
	ret

saves_with_lists:
	sub sp, sp, #32
	st1 {v8.8b, v9.8b, v10.8b, v11.8b}, [sp]
	ld4 {v8.4s, v9.4s, v10.4s, v11.4s}, [x0]
	ld1 {v8.8b, v9.8b, v10.8b, v11.8b}, [sp], #32
	ret

saves_a_float_only:
	str s8, [sp, #-16]!
	fmov d8, x0  #! callee-saved
	ldr s8, [sp], #16
	ret

parks_a_register_in_a_lane:
	mov v16.d[1], x19
	mov x19, x0
	mov x19, v16.d[1]
	ret

streams_without_saving:
	smstart sm  #! callee-saved
	smstop sm
	ret

relies_on_an_upper_half:
	stp x29, x30, [sp, #-32]!
	str q8, [sp, #16]
	ldr q8, [x0]
	bl work  #! stale-register
	add v0.4s, v0.4s, v8.4s
	ldr q8, [sp, #16]
	ldp x29, x30, [sp], #32
	ret

relies_on_a_temporary:
	stp x29, x30, [sp, #-16]!
	mov x9, x0
	bl work  #! stale-register
	add x0, x0, x9
	ldp x29, x30, [sp], #16
	ret

keeps_x16_across_a_far_call:
	stp x29, x30, [sp, #-16]!
	mov x16, x0
	bl local_far  #! stale-register
	add x0, x0, x16
	ldp x29, x30, [sp], #16
	ret

keeps_x16_across_a_near_call:
	stp x29, x30, [sp, #-16]!
	mov x16, x0
	bl local_near
	add x0, x0, x16
	ldp x29, x30, [sp], #16
	ret

keeps_x15_across_a_far_call:
	stp x29, x30, [sp, #-16]!
	mov x15, x0
	bl local_far
	add x0, x0, x15
	ldp x29, x30, [sp], #16
	ret

local_near:
	add x0, x0, #1
	ret

loses_the_link:
	bl work  #! return-address
	ret

frees_too_little:
	sub sp, sp, #32
	add sp, sp, #16
	ret  #! stack-balance

pushes_one_register:
	str x19, [sp, #-8]!
	mov x19, x0
	ldr x19, [sp], #8  #! stack-alignment
	ret

misaligned_only_in_between:
	sub sp, sp, #8
	sub sp, sp, #8
	str x0, [sp, #8]
	add sp, sp, #16
	ret

misaligned_call:
	stp x29, x30, [sp, #-16]!
	sub sp, sp, #24
	bl work  #! stack-alignment
	add sp, sp, #24
	ldp x29, x30, [sp], #16
	ret

far_below_the_stack:
	stur x0, [sp, #-136]  #! below-stack
	ldur x0, [sp, #-136]
	ret

clears_past_its_buffer:
	sub sp, sp, #48
	stp x29, x30, [sp, #32]
	mov x0, sp
	mov x1, #0
	mov x2, #64
	bl memset  #! frame-overrun
	ldp x29, x30, [sp, #32]
	add sp, sp, #48
	ret

saves_in_the_callers_frame:
	str x19, [sp]  #! callers-frame
	mov x19, x0
	ldr x19, [sp]
	ret

rounds_down_for_good:
	mrs x9, fpcr
	orr x9, x9, #0x800000
	msr fpcr, x9  #! float-control
	fadd d0, d0, d1
	ret

rounds_down_for_a_while:
	mrs x10, fpcr
	mov x9, x10
	mov x11, #2
	bfi x9, x11, #22, #2
	msr fpcr, x9
	fadd d0, d0, d1
	msr fpcr, x10
	ret

rounds_to_nearest_if_need_be:
	mrs x10, fpcr
	ands w11, w10, #0xc00000
	b.eq 1f
	eor x9, x10, x11
	msr fpcr, x9
1:	fadd d0, d0, d1
	cbz w11, 2f
	msr fpcr, x10
2:	ret

restores_if_it_differs:
	mrs x10, fpcr
	orr x9, x10, #0xc00000
	msr fpcr, x9
	fadd d0, d0, d1
	cmp w9, w10
	b.eq 1f
	msr fpcr, x10
1:	ret

restores_on_the_wrong_side:
	mrs x10, fpcr
	ands w11, w10, #0xc00000
	b.eq 1f
	eor x9, x10, x11
	msr fpcr, x9  #! float-control
1:	fadd d0, d0, d1
	cbnz w11, 2f
	msr fpcr, x10
2:	ret

tests_only_one_of_the_bits:
	mrs x10, fpcr
	and x9, x10, #~0xc00000
	msr fpcr, x9  #! float-control
	fadd d0, d0, d1
	tbz x10, #22, 1f
	msr fpcr, x10
1:	ret

stays_in_streaming_mode:
	sub sp, sp, #64
	mov x9, sp
	st4 {v8.d, v9.d, v10.d, v11.d}[0], [x9], #32
	st4 {v12.d, v13.d, v14.d, v15.d}[0], [x9]
	smstart  #! float-control
	smstop za
	ld1 {v8.1d, v9.1d, v10.1d, v11.1d}, [sp], #32
	ld1 {v12.1d, v13.1d, v14.1d, v15.1d}, [sp], #32
	ret

only_sets_the_mode:
	msr fpcr, x0
	ret

signs_and_authenticates:
	paciasp
	stp x29, x30, [sp, #-16]!
	xpaclri
	mov x0, x30
	bl work
	ldp x29, x30, [sp], #16
	retaa

authenticates_inside_the_frame:
	pacibsp
	sub sp, sp, #16
	autibsp  #! return-address
	add sp, sp, #16
	ret

authenticates_with_the_other_key:
	paciasp
	retab  #! return-address

early_exit_stays_signed:
	paciasp  #! return-address
	cbz x0, 1f
	autiasp
1:	ret

tail_call_stays_signed:
	paciasp  #! return-address
	b work

never_signed:
	cbz x0, 1f
	paciasp
1:	autiasp  #! return-address
	ret

saved_before_it_is_signed:
	stp x29, x30, [sp, #-16]!
	paciasp
	bl work
	ldp x29, x30, [sp]
	autiasp  #! return-address
	add sp, sp, #16
	ret

signs_inside_the_frame_both_times:
	sub sp, sp, #16
	paciasp
	str x30, [sp]
	bl work
	ldr x30, [sp]
	autiasp
	add sp, sp, #16
	ret

runs_off_the_end:  #! undecided
	add x0, x0, #1

	.section .text.far, "ax"
local_far:
	add x0, x0, #1
	ret
