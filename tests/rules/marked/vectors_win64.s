# Microsoft x64 preserves only the low half of ymm6 to ymm15.
# targets: win64
# ignore: unwind-missing vzeroupper
	.intel_syntax noprefix

keeps_a_ymm_register_across_a_call:
	sub rsp, 56
	vmovups [rsp+32], xmm6
	vmovups ymm6, [rbx]
	call work  #! stale-register
	vmovups [rbx], ymm6
	vmovups xmm6, [rsp+32]
	add rsp, 56
	ret

widens_the_low_half_again:
	sub rsp, 56
	vmovups [rsp+32], xmm6
	vmovups ymm6, [rbx]
	call work
	vinsertf128 ymm6, ymm6, xmm6, 1
	vmovups [rbx], ymm6
	vmovups xmm6, [rsp+32]
	add rsp, 56
	ret

saves_in_its_homes:
	mov [rsp+32], rbx
	xor ebx, ebx
	mov rbx, [rsp+32]
	ret
