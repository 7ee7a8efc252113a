# Habits of codec and cryptographic code, on System V x86-64.
# targets: sysv64
	.intel_syntax noprefix
	.text

frame_size_depends_on_an_argument:
	push rbp
	mov rbp, rsp
	push rbx
	mov eax, r9d
	lea r10, [rax*8+16]
	neg r10
	lea rsp, [rsp+r10]
	and rsp, -1024
	mov [rsp+rax*8+8], rbp
	xor ebx, ebx
	mov rbx, [rbp-8]
	leave
	ret

sp_kept_behind_a_variable_buffer:  #! ok or undecided
	mov rax, rsp
	push rbx
	mov r9d, r9d
	lea r10, [r9*8+16]
	neg r10
	lea rsp, [rsp+r10]
	and rsp, -1024
	mov [rsp+r9*8+8], rax
	xor ebx, ebx
	mov rsi, [rsp+r9*8+8]
	mov rbx, [rsi-8]
	lea rsp, [rsi]
	ret

frame_pointer_is_a_counter:
	mov rax, rsp
	push rbp
	sub rsp, 64
	and rsp, -32
	mov [rsp+32], rax
	mov ebp, 16
.Lframe_pointer_is_a_counter_round:
	vmovdqa [rsp], ymm0
	dec ebp
	jnz .Lframe_pointer_is_a_counter_round
	mov rsi, [rsp+32]
	mov rbp, [rsi-8]
	mov rsp, rsi
	vzeroupper
	ret

wipes_its_frame_after_use:
	push rbx
	sub rsp, 64
	pxor xmm0, xmm0
	mov rax, rsp
	lea rdx, [rsp+64]
.Lwipes_its_frame_after_use_wipe:
	movaps [rax], xmm0
	add rax, 16
	cmp rax, rdx
	jb .Lwipes_its_frame_after_use_wipe
	add rsp, 64
	pop rbx
	ret

wipes_the_save_as_well:  #! not ok
	push rbx
	sub rsp, 64
	pxor xmm0, xmm0
	mov rax, rsp
	lea rdx, [rsp+72]
.Lwipes_the_save_as_well_wipe:
	movq [rax], xmm0
	add rax, 8
	cmp rax, rdx
	jb .Lwipes_the_save_as_well_wipe
	add rsp, 64
	pop rbx
	ret

wipes_below_sp:
	sub rsp, 256
	mov [rsp], rdi
	add rsp, 256
	mov qword ptr [rsp-256], 0
	ret

slides_sp_through_a_schedule:  #! ok or undecided
	push rbp
	mov rbp, rsp
	mov ecx, 3
.Lslides_sp_through_a_schedule_round:
	lea rsp, [rsp-64]
	movups [rsp], xmm0
	dec ecx
	jnz .Lslides_sp_through_a_schedule_round
	mov rsp, rbp
	pop rbp
	ret

second_entry_skips_a_check:
	test edx, edx
	jz .Lbody_done
body_of_both:
	push rbx
	mov ebx, edx
	pop rbx
.Lbody_done:
	ret

calls_its_own_inner_label:
	push rbx
	call .Lcalls_its_own_inner_label_pass
	call .Lcalls_its_own_inner_label_pass
	pop rbx
	ret
.Lcalls_its_own_inner_label_pass:
	inc ebx
	ret

last_pass_falls_into_the_subroutine:
	call .Llast_pass_falls_into_the_subroutine_pass
.Llast_pass_falls_into_the_subroutine_pass:
	add eax, 1
	ret

fall_into_the_subroutine_changes_rbx:  #! not ok
	push rbx
	call .Lfall_into_the_subroutine_changes_rbx_pass
	pop rbx
.Lfall_into_the_subroutine_changes_rbx_pass:
	inc ebx
	ret

borrows_a_subroutine_of_its_neighbour:
	push rbx
	call .Lborrowed
	pop rbx
	ret
lends_a_subroutine:
	push rbx
	call .Lborrowed
	pop rbx
	ret
.Lborrowed:
	xor ebx, ebx
	ret

second_pass_by_a_pointer:  #! ok or undecided
	push rbx
	lea r8, [rip+.Lsecond_pass_by_a_pointer_second]
	jmp local_first_pass
.Lsecond_pass_by_a_pointer_second:
	pop rbx
	ret
local_first_pass:  #! ok or undecided
	xor ebx, ebx
	jmp r8

helper_builds_the_frame:
	call local_prologue
	xor ebx, ebx
	jmp local_epilogue
local_prologue:
	pop rax
	push rbx
	jmp rax
local_epilogue:
	pop rbx
	ret

helper_answers_in_the_flags:
	call local_compare
	jz .Lhelper_answers_in_the_flags_out
	inc eax
.Lhelper_answers_in_the_flags_out:
	ret
local_compare:
	cmp edi, esi
	ret

carry_survives_a_helper:
	add rdi, rsi
	call local_move
	adc rax, 0
	ret
local_move:
	mov rax, rdx
	ret

dispatches_on_the_cpu:
	test byte ptr [rip+features], 1
	jnz local_with_avx
	ret
local_with_avx:
	push r12
	xor r12d, r12d
	pop r12
	ret

dispatches_to_a_careless_variant:  #! not ok
	test byte ptr [rip+features], 1
	jnz local_with_bmi
	ret
local_with_bmi:
	xor r12d, r12d
	ret

constants_after_the_return:
	lea rax, [rip+.Lconstants_after_the_return_constants]
	movups xmm0, [rax]
	ret
.Lconstants_after_the_return_constants:
	.quad 0x5b5b5b5bc3db3148, 0x0f040f040f040f04

swapped_by_three_xors:  #! ok or undecided
	xor rbx, rax
	xor rax, rbx
	xor rbx, rax
	inc rbx
	mov rbx, rax
	ret

rotated_and_rotated_back:  #! ok or undecided
	rol rbx, 16
	mov eax, ebx
	ror rbx, 16
	ret

negated_twice:  #! ok or undecided
	neg rbp
	mov rax, [rdi+rbp]
	neg rbp
	ret

advanced_and_wound_back:  #! ok or undecided
	add rbx, rdi
	mov rax, [rbx]
	sub rbx, rdi
	ret

wound_back_by_another_amount:  #! not ok
	add rbx, rdi
	inc rdi
	sub rbx, rdi
	ret

restored_by_a_conditional_move:  #! not ok
	mov rax, rbx
	mov ebx, 1
	test edi, edi
	cmovz rbx, rax
	ret

transaction_aborts_to_a_fault:  #! not ok
	xbegin .Ltransaction_aborts_to_a_fault_abort
	xend
	ret
.Ltransaction_aborts_to_a_fault_abort:
	mov ebx, 1
	ret

rcx_is_zero_on_one_path:  #! not ok
	mov rcx, rdi
	jrcxz .Lrcx_is_zero_on_one_path_fault
	ret
.Lrcx_is_zero_on_one_path_fault:
	mov ebx, 1
	ret

jumps_over_a_prefix:  #! not ok
	test edi, edi
	jz .Ljumps_over_a_prefix_hidden+1
.Ljumps_over_a_prefix_hidden:
	mov eax, 0xc3db31
	ret

string_compare_writes_ecx:
	mov rcx, rbx
	pcmpistri xmm0, xmm1, 0
	mov rbx, rcx
	ret  #! callee-saved

division_writes_rdx:
	mov rdx, rbx
	mov ebx, 10
	mul rbx
	mov rbx, rdx
	ret  #! callee-saved

timestamp_writes_rcx:
	mov rcx, rbx
	rdtscp
	mov rbx, rcx
	ret  #! callee-saved

control_word_over_a_save:
	push rbx
	fnstenv [rsp-24]
	pop rbx
	ret  #! callee-saved

scatter_into_the_frame:
	push rbx
	sub rsp, 64
	vpscatterdd [rsp+zmm1*4] {k1}, zmm0
	add rsp, 64
	pop rbx
	ret

bit_set_in_a_save:
	push rbx
	bts dword ptr [rsp], 3
	pop rbx
	ret  #! callee-saved

byte_copied_over_a_save:
	push rbx
	mov rdi, rsp
	movsb
	pop rbx
	ret  #! callee-saved

pointer_to_the_frame_is_reloaded:
	push rbx
	mov [rsp-8], rsp
	mov rax, [rsp-8]
	mov [rax], rdi
	pop rbx
	ret  #! callee-saved

pushes_an_address_and_returns_to_it:  #! not ok
	lea rax, [rip+.Lpushes_an_address_and_returns_to_it_there]
	push rax
	ret
.Lpushes_an_address_and_returns_to_it_there:
	mov ebx, 1
	ret
