# 32-bit Arm: what is the same in A32 and in Thumb-2, here in A32. thumb.s has the rest.
# targets: aapcs32 aapcs32-vfp
# header: int reads_a_sixth(int a, int b, int c, int d, int e);
# header: int reads_its_fifth(int a, int b, int c, int d, int e);
	.syntax unified
	.arm
	.fpu neon

changes_r4:
	mov r4, r0  @ #! callee-saved
	bx lr

changes_r4_on_one_condition:
	cmp r0, #0
	movne r4, r0  @ #! callee-saved
	bx lr

saves_and_returns_early:
	push {r4, lr}
	subs r4, r0, #0
	popeq {r4, pc}
	bl work
	add r0, r0, r4
	pop {r4, pc}

returns_early_without_its_pop:
	sub sp, sp, #8
	cmp r0, #0
	bxeq lr  @ #! stack-balance
	add sp, sp, #8
	bx lr

pushes_and_pops_on_the_same_condition:
	cmp r0, #0
	pushne {r4, r5}
	movne r4, r0
	popne {r4, r5}
	bx lr

loses_lr:
	bl work  @ #! return-address
	bx lr

calls_without_blx:
	push {r4, lr}
	mov lr, pc
	bx r0
	pop {r4, lr}
	bx lr

calls_without_blx_and_misaligned:
	push {lr}
	mov lr, pc
	bx r0  @ #! stack-alignment
	pop {pc}

changes_half_of_d8:
	vmov s17, r0  @ #! callee-saved
	bx lr

changes_q7_and_saves_half:
	vpush {d14}
	vmov.i32 q7, #0  @ #! callee-saved
	vpop {d14}
	bx lr

saves_singles_and_changes_a_quad:
	vpush {s16-s19}
	vadd.i32 q4, q0, q0
	vpop {d8-d9}
	bx lr

saves_by_structure_stores:
	sub sp, sp, #16
	vst1.8 {d8-d9}, [sp]
	vmov.i8 q4, #1
	vld1.8 {d8-d9}, [sp]!
	bx lr

restores_interleaved:
	vpush {d8-d9}
	vld2.8 {d8-d9}, [sp]!  @ #! callee-saved
	bx lr

changes_the_second_operand:
	vswp d0, d8  @ #! callee-saved
	bx lr

uses_the_upper_doubles:
	vmov.i32 q8, #0
	vmov.i32 q15, #0
	bx lr

keeps_a_value_below_sp:
	str r0, [sp, #-4]  @ #! below-stack
	ldr r0, [sp, #-4]
	bx lr

pushes_by_a_store:
	str r4, [sp, #-4]!
	mov r4, #1
	ldr r4, [sp], #4
	bx lr

trusts_r12_after_a_call:
	push {r4, lr}
	mov r12, r0
	bl work
	add r0, r0, r12  @ #! stale-register
	pop {r4, pc}

takes_the_remainder:
	push {r4, lr}
	bl __aeabi_uldivmod
	add r0, r2, r3
	pop {r4, pc}

rounds_for_good:
	vmrs r1, fpscr
	orr r1, r1, #0xc00000
	vmsr fpscr, r1  @ #! float-control
	vadd.f32 s0, s0, s0
	bx lr

rounds_for_a_while:
	vmrs r2, fpscr
	orr r1, r2, #0xc00000
	vmsr fpscr, r1
	vadd.f32 s0, s0, s0
	vmsr fpscr, r2
	bx lr

clears_only_the_status:
	vmrs r1, fpscr
	bic r1, r1, #0x9f
	vmsr fpscr, r1
	vadd.f32 s0, s0, s0
	bx lr

reads_a_sixth:
	ldr r0, [sp, #4]  @ #! argument-access
	bx lr

reads_its_fifth:
	ldr r0, [sp]
	bx lr

leaves_out_a_pad:
	.fnstart
	.save {r4, lr}
	push {r4, lr}
	sub sp, sp, #16  @ #! unwind-info
	bl work
	add sp, sp, #16
	pop {r4, pc}
	.fnend

calls_a_save_a_pad:
	.fnstart
	.pad #8
	push {r4, lr}
	bl work  @ #! unwind-info
	pop {r4, pc}
	.fnend

describes_everything:
	.fnstart
	.save {r4, r5, r11, lr}
	push {r4, r5, r11, lr}
	.setfp r11, sp, #8
	add r11, sp, #8
	.vsave {d8-d9}
	vpush {d8-d9}
	.pad #1024
	sub sp, sp, #1024
	vmov.i8 q4, #0
	bic r0, r0, #7
	sub sp, sp, r0
	bl work
	sub sp, r11, #24
	vpop {d8-d9}
	pop {r4, r5, r11, pc}
	.fnend

cannot_be_unwound:
	.fnstart
	.cantunwind
	push {r4, lr}
	bl work
	pop {r4, pc}
	.fnend

misplaces_d8_in_dwarf:
	.cfi_startproc
	vpush {d8-d9}  @ #! unwind-info
	.cfi_def_cfa_offset 16
	.cfi_offset 80, -8
	.cfi_offset d9, -8
	vmov.i8 q4, #0
	vpop {d8-d9}
	.cfi_restore 80
	.cfi_restore d9
	.cfi_def_cfa_offset 0
	bx lr
	.cfi_endproc

describes_doubles_both_ways:
	.cfi_startproc
	vpush {d8-d9}
	.cfi_def_cfa_offset 16
	.cfi_offset 80, -16
	.cfi_offset 81, -12
	.cfi_offset d9, -8
	vmov.i8 q4, #0
	vpop {d8-d9}
	.cfi_restore 80
	.cfi_restore d9
	.cfi_def_cfa_offset 0
	bx lr
	.cfi_endproc

writes_over_its_save:
	push {r4, lr}
	sub sp, sp, #8
	mov r0, sp
	mov r1, #0
	mov r2, #12
	bl memset  @ #! frame-overrun
	add sp, sp, #8
	pop {r4, pc}

saves_in_the_callers_frame:
	str r4, [sp]  @ #! callers-frame
	mov r4, r0
	ldr r4, [sp]
	bx lr

encodes_its_return_by_hand:
	add r0, r0, #1
	.word 0xe12fff1e

encodes_a_change_by_hand:
	add r0, r0, #1
	.word 0xe1a04000  @ #! callee-saved
	bx lr

has_an_unknown_instruction:  @ #! undecided
	setend be
	bx lr
