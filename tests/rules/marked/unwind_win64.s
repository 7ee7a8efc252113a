# Windows unwind codes.
# targets: win64
	.intel_syntax noprefix

described:
	.seh_proc described
	push rbx
	.seh_pushreg rbx
	sub rsp, 48
	.seh_stackalloc 48
	movaps [rsp+32], xmm6
	.seh_savexmm xmm6, 32
	.seh_endprologue
	xor ebx, ebx
	xorps xmm6, xmm6
	call work
	movaps xmm6, [rsp+32]
	add rsp, 48
	pop rbx
	ret
	.seh_endproc

wrong_size:
	.seh_proc wrong_size
	sub rsp, 56  #! unwind-info
	.seh_stackalloc 40
	.seh_endprologue
	call work
	nop
	add rsp, 56
	ret
	.seh_endproc

wrong_register:  #! not ok
	.seh_proc wrong_register
	push rbx
	.seh_pushreg rsi
	sub rsp, 32
	.seh_stackalloc 32
	.seh_endprologue
	xor ebx, ebx
	call work
	nop
	add rsp, 32
	pop rbx
	ret
	.seh_endproc

vector_not_described:  #! not ok
	.seh_proc vector_not_described
	sub rsp, 56
	.seh_stackalloc 56
	.seh_endprologue
	movaps [rsp+32], xmm6
	xorps xmm6, xmm6
	call work
	movaps xmm6, [rsp+32]
	add rsp, 56
	ret
	.seh_endproc

moves_sp_in_its_body:  #! not ok
	.seh_proc moves_sp_in_its_body
	push rax
	.seh_stackalloc 8
	.seh_endprologue
	sub rsp, 32
	call work
	add rsp, 32
	pop rcx
	ret
	.seh_endproc

moves_sp_under_a_frame_register:
	.seh_proc moves_sp_under_a_frame_register
	push rbp
	.seh_pushreg rbp
	mov rbp, rsp
	.seh_setframe rbp, 0
	.seh_endprologue
	sub rsp, 32
	call work
	lea rsp, [rbp]
	pop rbp
	ret
	.seh_endproc

wrong_frame_offset:  #! not ok
	.seh_proc wrong_frame_offset
	push rbp
	.seh_pushreg rbp
	sub rsp, 32
	.seh_stackalloc 32
	lea rbp, [rsp+32]
	.seh_setframe rbp, 16
	.seh_endprologue
	call work
	lea rsp, [rbp]
	pop rbp
	ret
	.seh_endproc

no_entry:
	sub rsp, 40
	call work  #! unwind-missing warning
	add rsp, 40
	ret

leaf_needs_no_entry:
	lea eax, [rcx+1]
	ret

tail_call_needs_no_entry:
	jmp work
