# First programs on x86-64 Linux.
# targets: sysv64
	.intel_syntax noprefix

prints_in_a_loop:
	push rbp
	mov rbp, rsp
	mov ecx, 5
.Lprints_in_a_loop_next:
	push rcx
	lea rdi, [rip+text]
	call puts  #! stack-alignment
	pop rcx
	loop .Lprints_in_a_loop_next
	pop rbp
	ret

prints_with_two_pushes:
	push rbp
	mov rbp, rsp
	mov ecx, 5
.Lprints_with_two_pushes_next:
	push rcx
	push rcx
	lea rdi, [rip+text]
	call puts
	pop rcx
	pop rcx
	loop .Lprints_with_two_pushes_next
	pop rbp
	ret

passes_a_lost_argument_again:  #! not ok
	push rax
	call strlen
	call puts
	pop rcx
	ret

pushes_without_popping_under_leave:
	push rbp
	mov rbp, rsp
	push rbx
	push r12
	mov ebx, 1  #! callee-saved
	leave
	ret

pops_under_its_locals:  #! not ok
	push rbp
	mov rbp, rsp
	push rbx
	sub rsp, 24
	mov ebx, 1
	pop rbx
	leave
	ret

local_shares_the_slot_of_a_save:
	push rbp
	mov rbp, rsp
	push rbx
	sub rsp, 24
	mov [rbp-4], edi
	add rsp, 24
	pop rbx
	pop rbp
	ret  #! callee-saved

local_at_the_frame_pointer:
	push rbp
	mov rbp, rsp
	mov [rbp], edi
	pop rbp
	ret  #! callee-saved

jumps_where_it_should_call:  #! not ok
	push rbx
	jmp local_square
	pop rbx
	ret
local_square:
	imul edi, edi
	ret

calls_where_it_should_jump:  #! not ok
	push rbx
	test edi, edi
	call .Lcalls_where_it_should_jump_out
.Lcalls_where_it_should_jump_out:
	pop rbx
	ret

loops_by_calling:  #! not ok
	push rbx
.Lloops_by_calling_again:
	dec edi
	jz .Lloops_by_calling_out
	call .Lloops_by_calling_again
.Lloops_by_calling_out:
	pop rbx
	ret

reads_a_value_it_popped:
	push rdi
	pop rax
	mov rdx, [rsp-8]
	ret
