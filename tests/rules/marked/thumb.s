# Thumb-2: IT blocks, pools, tables, and the Thumb bit.
# targets: aapcs32 aapcs32-vfp
	.syntax unified
	.thumb

	.thumb_func
returns_within_a_block:
	push {r4, lr}
	cmp r0, #0
	itte eq
	moveq r0, #1
	addeq r0, #1
	popne {r4, pc}
	bl work
	pop {r4, pc}

	.thumb_func
pops_too_little_within_a_block:
	sub sp, #8
	cmp r0, #0
	itt eq
	addeq sp, #4
	bxeq lr  @ #! stack-balance
	add sp, #8
	bx lr

	.thumb_func
takes_its_frame_from_a_pool:
	ldr r3, =-70001-7
	add sp, r3
	ldr r3, =70008
	add sp, r3
	bx lr
	.ltorg

	.thumb_func
changes_r5_in_one_case:
	cmp r0, #2
	bhi 3f
	tbb [pc, r0]
0:	.byte (1f - 0b) / 2, (2f - 0b) / 2, (3f - 0b) / 2
	.p2align 1
1:	movs r0, #7
	bx lr
2:	movs r5, #1  @ #! callee-saved
3:	bx lr

	.thumb_func
switches_through_the_link_register:
	push {r4, lr}
	cmp r0, #1
	bhi 2f
	adr lr, 0f
	ldr r0, [lr, r0, lsl #2]
	add lr, r0
	bx lr
	.p2align 2
0:	.word 1f + 1 - 0b, 2f + 1 - 0b
1:	movs r5, #1  @ #! callee-saved
2:	pop {r4, pc}

	.thumb_func
returns_through_a_low_register:
	push {r2, r3}
	push {r4, lr}
	bl work
	pop {r4}
	pop {r3}
	add sp, #8
	bx r3

	.thumb_func
jumps_without_the_bit:
	adr r3, 1f
	bx r3  @ #! entry-mode
	.balign 4
1:	bx lr

	.thumb_func
jumps_with_the_bit:
	adr r3, 1f
	adds r3, #1
	bx r3
	.balign 4
1:	bx lr

	.thumb_func
moves_to_pc_without_the_bit:
	adr r3, 1f
	mov pc, r3
	.balign 4
1:	bx lr

	.thumb_func
pops_pc_without_the_bit:
	adr r3, 1f
	push {r3}
	pop {pc}  @ #! entry-mode
	.balign 4
1:	bx lr

	.thumb_func
has_a_case_without_the_bit:
	and r0, r0, #1
	adr r3, 1f
	ldr pc, [r3, r0, lsl #2]  @ #! entry-mode
	.balign 4
1:	.word 2f + 1, 3f
2:	movs r0, #1
3:	bx lr

	.thumb_func
calls_a_literal_without_the_bit:
	push {r4, lr}
	ldr r3, =1f
	blx r3  @ #! entry-mode
	pop {r4, pc}
1:	bx lr
	.ltorg

	.thumb_func
guards_by_lost_flags:
	push {r4, lr}
	cmp r0, #0
	bl work  @ #! stale-register
	it eq
	moveq r0, #1
	pop {r4, pc}

	.thumb_func
guards_by_new_flags:
	push {r4, lr}
	bl work
	cmp r0, #0
	it eq
	moveq r0, #1
	pop {r4, pc}

lacks_its_bit:
	adds r0, #1  @ #! entry-mode
	bx lr

	.type is_typed, %function
is_typed:
	push {r4, lr}
	bl local_is_only_called
	pop {r4, pc}

local_is_only_called:
	adds r0, #1
	bx lr

has_its_bit_added:
	adds r0, #1  @ #! entry-mode warning
	bx lr

	.data
	.word has_its_bit_added + 1
	.text
