# What calls pass under System V x86-64, and its red zone.
# targets: sysv64
# header: void note(void); double traced(long, double), traced_well(long, double);
	.intel_syntax noprefix
	.section .rodata
.Lreal: .asciz "%5.2f%%\n"
.Ltwo: .asciz "%d %s\n"
	.text

count_is_zero_for_a_real:
	lea rdi, [rip+.Lreal]
	xor eax, eax
	jmp printf  #! variadic-call

count_covers_the_real:
	lea rdi, [rip+.Lreal]
	mov al, 1
	jmp printf

count_is_one_for_two_reals:
	movsd xmm0, [rsi]
	movsd xmm1, [rsi+8]
	mov al, 1
	jmp printf  #! variadic-call

real_is_only_a_temporary:
	movsd xmm0, [rsi]
	cvttsd2si esi, xmm0
	xor eax, eax
	jmp printf

format_takes_a_lost_register:
	push rax
	call note  #! stale-register
	lea rdi, [rip+.Ltwo]
	mov rdx, rbx
	xor eax, eax
	call printf
	pop rcx
	ret

argument_is_set_too_early:
	push rax
	mov esi, 5
	call note  #! stale-register
	xor edi, edi
	call work
	pop rcx
	ret

trampoline_forgets_one_in_the_middle:
	push rdi
	push rdx
	push rcx
	call note  #! stale-register
	pop rcx
	pop rdx
	pop rdi
	jmp work

traced:
	push rdi
	call note  #! stale-register
	pop rdi
	jmp work

traced_well:
	sub rsp, 24
	mov [rsp], rdi
	movsd [rsp+8], xmm0
	call note
	mov rdi, [rsp]
	movsd xmm0, [rsp+8]
	add rsp, 24
	jmp work

push_lands_on_a_local:
	mov [rsp-4], edi
	pushfq  #! red-zone
	pop rdx
	mov eax, [rsp-4]
	ret

small_frame_lands_on_a_local:
	push rbp
	mov rbp, rsp
	mov [rbp-8], rdi
	sub rsp, 8
	mov [rsp], rsi  #! red-zone
	add rsp, 8
	mov rax, [rbp-8]
	pop rbp
	ret

dead_slot_is_reused:
	mov [rsp-8], rdi
	mov rax, [rsp-8]
	push rsi
	pop rdx
	mov [rsp-8], rdx
	add rax, [rsp-8]
	ret

memcpy_over_a_save:
	push rbx
	sub rsp, 32
	lea rdi, [rsp+8]
	mov edx, 32
	call memcpy  #! frame-overrun
	add rsp, 32
	pop rbx
	ret

handler_calls_with_any_direction:
	.irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push \r
	.endr
	call work  #! direction-flag
	.irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop \r
	.endr
	iretq

handler_clears_the_direction:
	.irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push \r
	.endr
	cld
	call work
	.irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop \r
	.endr
	iretq

byte_masked_store_over_a_save:
	push rbx
	pcmpeqb xmm2, xmm2
	mov rdi, rsp
	maskmovdqu xmm0, xmm2  #! frame-overrun
	pop rbx
	ret
