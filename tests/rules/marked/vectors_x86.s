# Wide vectors, masks and parts of registers.
# targets: sysv64 win64 sysv32 win32
# ignore: unwind-missing stack-alignment shadow-space
	.intel_syntax noprefix

returns_dirty:
	vmovups ymm0, [CX]  #! vzeroupper warning
	vmovups [CX+32], ymm0
	ret

calls_dirty:
	vpxor ymm1, ymm1, ymm1  #! vzeroupper warning
	vmovups [CX], ymm1
	call work
	ret

cleans_up:
	vmovups ymm0, [CX]
	vmovups [CX+32], ymm0
	vzeroupper
	ret

may_return_a_wide_vector:
	vaddps ymm0, ymm0, ymm1
	ret

stays_narrow:
	vaddps xmm1, xmm0, xmm0
	ret

mask_across_a_call:
	kmovw k1, ecx
	call work  #! stale-register
	vpxord xmm0{k1}, xmm0, xmm0
	ret

sets_a_byte_and_indexes_with_all:
	call work  #! stale-register
	mov cl, [BX]
	mov eax, [BX+CX*4]
	ret

sets_a_byte_and_extends_it:
	call work
	test eax, eax
	setne cl
	movzx eax, cl
	ret

sets_a_byte_and_masks_it:
	call work
	mov cl, [BX]
	and ecx, 15
	mov eax, [BX+CX*4]
	ret

shifts_by_a_byte:
	call work
	mov cl, 3
	shl eax, cl
	mov [BX], eax
	ret

returns_the_cleared_register:
	xor ecx, ecx
	call work  #! stale-register
	test eax, eax
	setne cl
	mov eax, ecx
	ret

flags_into_setcc:
	cmp ecx, edx
	call work  #! stale-register
	sete al
	ret

masked_store_over_a_save:
	push BX
	sub SP, 48
	mov eax, 0x3fff
	kmovw k1, eax
	vmovdqu32 [SP]{k1}, zmm0  #! frame-overrun
	add SP, 48
	pop BX
	ret

masked_store_within_a_local:
	push BX
	sub SP, 48
	mov eax, 0xfff
	kmovw k1, eax
	vmovdqu32 [SP]{k1}, zmm0
	add SP, 48
	pop BX
	ret

store_under_an_unknown_mask:  #! undecided
	sub SP, 48
	kmovw k1, ecx
	vmovdqu32 [SP]{k1}, zmm0
	add SP, 48
	ret

saves_in_the_callers_frame:
	mov [SP+48], BX  #! callers-frame
	xor ebx, ebx
	mov BX, [SP+48]
	ret

saves_over_an_argument_that_it_has_read:
	mov eax, [SP+48]
	mov [SP+48], BX
	xor ebx, ebx
	mov BX, [SP+48]
	ret

frame_with_swapped_signs:
	add SP, 64  #! callers-frame
	xor eax, eax
	sub SP, 64
	ret

holds_its_return_address_for_a_while:
	pop CX
	push CX
	ret

calls_over_a_string_and_pops:
	call 1f
	.asciz "hello"
1:	pop CX
	ret

store_under_a_mask_of_all_ones:
	push BX
	sub SP, 8
	vpcmpeqd xmm2, xmm2, xmm2
	vmaskmovps [SP], xmm2, xmm0  #! frame-overrun
	add SP, 8
	pop BX
	ret

reloads_only_the_low_half:
	vmovups ymm2, [BX]
	vzeroupper
	call work  #! stale-register
	movups xmm2, [BX]
	vmovups [BX], ymm2
	vzeroupper
	ret

its_helper_leaves_them_dirty:
	call local_wide_copy  #! vzeroupper warning
	ret
local_wide_copy:
	vmovups ymm1, [CX]
	vmovups [CX+32], ymm1
	ret
