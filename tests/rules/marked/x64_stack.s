# The stack pointer and the flow of control under both 64-bit x86 conventions.
# targets: sysv64 win64
# ignore: unwind-missing
	.intel_syntax noprefix

push_without_pop:
	push rcx
	ret  #! stack-balance

pop_without_push:
	pop rcx
	ret  #! stack-balance

frees_too_little:
	sub rsp, 40
	call work
	add rsp, 24
	ret  #! stack-balance

early_exit_skips_the_epilogue:
	sub rsp, 40
	test ecx, ecx
	jz .Learly_exit_skips_the_epilogue_out
	call work
	add rsp, 40
.Learly_exit_skips_the_epilogue_out:
	ret  #! stack-balance

one_count_guards_the_push_and_the_pop:
	jrcxz 1f
	push rbx
1:	jrcxz 2f
	pop rbx
2:	ret

the_count_changes_between_its_tests:  #! not ok
	jrcxz 1f
	push rbx
	dec rcx
1:	jrcxz 2f
	pop rbx
2:	ret

flags_outlast_a_test_of_the_count:
	cmp edx, 5
	je 1f
	push rbx
1:	cmp edx, 5
	jrcxz 2f
	nop
2:	je 3f
	pop rbx
3:	ret

the_count_is_not_in_the_flags:  #! not ok
	cmp edx, 5
	jrcxz 1f
	push rbx
1:	je 2f
	pop rbx
2:	ret

pushes_in_a_loop:
.Lpushes_in_a_loop_next:
	push rcx  #! stack-balance
	dec ecx
	jnz .Lpushes_in_a_loop_next
	pop rcx
	ret

pushes_in_a_loop_under_a_frame_pointer:  #! ok or undecided
	push rbp
	mov rbp, rsp
.Lpushes_in_a_loop_under_a_frame_pointer_next:
	push rcx
	dec ecx
	jnz .Lpushes_in_a_loop_under_a_frame_pointer_next
	leave
	ret

pushes_digits_and_pops_as_many:  #! ok or undecided
	xor r8d, r8d
.Lpushes_digits_and_pops_as_many_digit:
	push rcx
	inc r8d
	shr ecx, 4
	jnz .Lpushes_digits_and_pops_as_many_digit
.Lpushes_digits_and_pops_as_many_emit:
	pop rax
	mov [rdx], al
	inc rdx
	dec r8d
	jnz .Lpushes_digits_and_pops_as_many_emit
	ret

pushes_four_in_a_loop:  #! ok or undecided
	mov ecx, 4
.Lpushes_four_in_a_loop_next:
	push rax
	dec ecx
	jnz .Lpushes_four_in_a_loop_next
	add rsp, 32
	ret

removes_arguments:
	ret 8  #! stack-balance

tail_call_with_a_frame:
	sub rsp, 16
	jmp work  #! stack-balance

tail_call_after_the_epilogue:
	sub rsp, 40
	call work
	add rsp, 40
	jmp work

sp_adjusted_in_32_bits:  #! not ok
	sub esp, 40
	add esp, 40
	ret

sp_kept_in_32_bits:  #! not ok
	mov eax, esp
	sub rsp, 64
	mov esp, eax
	ret

word_push:
	push cx
	pop rcx
	ret  #! stack-balance

negative_adjustment:
	add rsp, -128
	mov [rsp], rcx
	sub rsp, -128
	ret

return_address_overwritten:
	sub rsp, 24
	mov [rsp+24], rcx  #! return-address
	add rsp, 24
	ret

return_address_overlapped:
	sub rsp, 24
	movups [rsp+16], xmm0  #! return-address
	add rsp, 24
	ret

return_address_through_the_frame_pointer:
	push rbp
	mov rbp, rsp
	mov [rbp+8], ecx  #! return-address
	pop rbp
	ret

return_address_read:
	mov rax, [rsp]
	ret

return_address_as_a_fence:
	lock or dword ptr [rsp], 0
	lock add qword ptr [rsp], 0
	ret

return_address_popped_and_pushed:
	pop r11
	push r11
	ret

returns_by_a_jump:
	pop r11
	jmp r11

misaligned_call:
	sub rsp, 32
	call work  #! stack-alignment
	add rsp, 32
	ret

misaligned_indirect_call:
	push rbx
	push rbp
	sub rsp, 32
	call rcx  #! stack-alignment
	add rsp, 32
	pop rbp
	pop rbx
	ret

misaligned_call_of_a_leaf_helper:
	call local_leaf
	ret
local_leaf:
	lea eax, [rcx+1]
	ret

misaligned_call_of_a_helper_that_calls:
	sub rsp, 32
	call local_caller  #! stack-alignment
	add rsp, 32
	ret
local_caller:
	sub rsp, 40
	call work
	add rsp, 40
	ret

misaligned_call_of_a_helper_with_vectors:
	call local_vectors  #! stack-alignment
	ret
local_vectors:
	sub rsp, 24
	movaps [rsp], xmm0
	add rsp, 24
	ret

vector_that_no_entry_could_align:
	sub rsp, 56
	movaps [rsp], xmm0
	movaps [rsp+24], xmm1  #! stack-alignment
	add rsp, 56
	ret

misaligned_vector:
	sub rsp, 16
	movaps [rsp], xmm0  #! stack-alignment
	add rsp, 16
	ret

misaligned_operand_of_sse_arithmetic:
	sub rsp, 16
	movups [rsp], xmm0
	paddd xmm0, [rsp]  #! stack-alignment
	add rsp, 16
	ret

unaligned_moves_and_avx_arithmetic:
	sub rsp, 16
	movups [rsp], xmm0
	vpaddd xmm0, xmm0, [rsp]
	add rsp, 16
	ret

needs_32_at_entry:
	sub rsp, 56
	vmovaps [rsp], ymm0  #! stack-alignment warning
	add rsp, 56
	vzeroupper
	ret

realigned:
	push rbp
	mov rbp, rsp
	and rsp, -32
	sub rsp, 64
	vmovaps [rsp+32], ymm0
	vzeroupper
	call work
	leave
	ret

realigned_then_offset:
	push rbp
	mov rbp, rsp
	and rsp, -32
	sub rsp, 48
	vmovaps [rsp], ymm0  #! stack-alignment
	leave
	ret

realigned_with_sp_in_a_register:
	mov r11, rsp
	sub rsp, 128
	and rsp, -64
	vmovaps [rsp], zmm0
	mov rsp, r11
	ret

realigned_with_sp_in_the_frame:
	mov rax, rsp
	push rbx
	push rbp
	sub rsp, 96
	and rsp, -64
	mov [rsp+64], rax
	xor ebx, ebx
	xor ebp, ebp
	call work
	mov rax, [rsp+64]
	mov rbp, [rax-16]
	mov rbx, [rax-8]
	lea rsp, [rax]
	ret

realigned_with_sp_lost_to_a_call:  #! not ok
	mov r11, rsp
	sub rsp, 128
	and rsp, -64
	call work
	mov rsp, r11
	ret

realigned_with_sp_overwritten:  #! not ok
	mov rax, rsp
	sub rsp, 96
	and rsp, -64
	mov [rsp+16], rax
	vmovaps [rsp], ymm0
	mov rsp, [rsp+16]
	ret

realigned_and_freed_by_a_constant:  #! not ok
	sub rsp, 72
	and rsp, -32
	add rsp, 72
	ret

realigned_store_may_reach_the_save:  #! not ok
	push rbp
	mov rbp, rsp
	sub rsp, 32
	and rsp, -32
	vmovaps [rsp+32], ymm0
	leave
	ret

aligned_pointer_into_the_frame:
	sub rsp, 104
	lea rax, [rsp+31]
	and rax, -32
	vmovaps [rax], ymm0
	vmovaps [rax+32], ymm0
	add rsp, 104
	ret

frame_pointer_reused:  #! not ok
	push rbp
	mov rbp, rsp
	sub rsp, 32
	mov rbp, rcx
	leave
	ret

small_alloca:
	push rbp
	mov rbp, rsp
	and ecx, 0xf0
	sub rsp, rcx
	sub rsp, 32
	call work
	leave
	ret

small_alloca_not_rounded:  #! not ok
	push rbp
	mov rbp, rsp
	and ecx, 0xff
	sub rsp, rcx
	sub rsp, 32
	call work
	leave
	ret

far_below_sp:
	mov [rsp-136], rcx  #! below-stack
	mov rax, [rsp-136]
	ret

table_of_offsets:
	push rbx
	cmp ecx, 2
	ja .Ltable_of_offsets_out
	mov ecx, ecx
	lea rdx, [rip+.Ltable_of_offsets_table]
	movsxd rax, dword ptr [rdx+rcx*4]
	add rax, rdx
	jmp rax
.Ltable_of_offsets_one:
	mov ebx, 1
.Ltable_of_offsets_two:
	inc ebx
.Ltable_of_offsets_out:
	pop rbx
	ret
	.p2align 2
.Ltable_of_offsets_table:
	.long .Ltable_of_offsets_one-.Ltable_of_offsets_table, .Ltable_of_offsets_two-.Ltable_of_offsets_table, .Ltable_of_offsets_out-.Ltable_of_offsets_table

last_case_skips_the_pop:
	push rbx
	cmp ecx, 2
	ja .Llast_case_skips_the_pop_out
	mov ecx, ecx
	lea rdx, [rip+.Llast_case_skips_the_pop_table]
	movsxd rax, dword ptr [rdx+rcx*4]
	add rax, rdx
	jmp rax
.Llast_case_skips_the_pop_one:
	mov ebx, 1
.Llast_case_skips_the_pop_out:
	pop rbx
.Llast_case_skips_the_pop_last:
	ret  #! stack-balance
	.p2align 2
.Llast_case_skips_the_pop_table:
	.long .Llast_case_skips_the_pop_one-.Llast_case_skips_the_pop_table, .Llast_case_skips_the_pop_out-.Llast_case_skips_the_pop_table, .Llast_case_skips_the_pop_last-.Llast_case_skips_the_pop_table

masked_table_in_a_leaf:
	and ecx, 3
	lea rdx, [rip+.Lmasked_table_in_a_leaf_table]
	jmp qword ptr [rdx+rcx*8]
.Lmasked_table_in_a_leaf_fine:
	ret
.Lmasked_table_in_a_leaf_last:
	mov ebx, 1  #! callee-saved
	ret
	.p2align 3
.Lmasked_table_in_a_leaf_table:
	.quad .Lmasked_table_in_a_leaf_fine, .Lmasked_table_in_a_leaf_fine, .Lmasked_table_in_a_leaf_fine, .Lmasked_table_in_a_leaf_last

unbounded_table_in_a_leaf:  #! not ok
	lea rdx, [rip+.Lunbounded_table_in_a_leaf_table]
	movsxd rax, dword ptr [rdx+rcx*4]
	add rax, rdx
	jmp rax
.Lunbounded_table_in_a_leaf_fine:
	ret
.Lunbounded_table_in_a_leaf_last:
	mov ebx, 1
	ret
	.p2align 2
.Lunbounded_table_in_a_leaf_table:
	.long .Lunbounded_table_in_a_leaf_fine-.Lunbounded_table_in_a_leaf_table, .Lunbounded_table_in_a_leaf_last-.Lunbounded_table_in_a_leaf_table

table_in_writable_data:  #! not ok
	lea rdx, [rip+.Ltable_in_writable_data_table]
	jmp qword ptr [rdx+rcx*8]
.Ltable_in_writable_data_fine:
	ret
.Ltable_in_writable_data_last:
	mov ebx, 1
	ret
	.data
.Ltable_in_writable_data_table:
	.quad .Ltable_in_writable_data_fine, .Ltable_in_writable_data_last
	.text

table_indexed_by_trailing_zeros:
	push rbx
	tzcnt ecx, ecx
	lea rdx, [rip+.Ltable_indexed_by_trailing_zeros_table-8]
	movsxd rax, dword ptr [rdx+rcx*4]
	add rax, rdx
	jmp rax
.Ltable_indexed_by_trailing_zeros_four:
	mov ebx, 4
.Ltable_indexed_by_trailing_zeros_eight:
	pop rbx
	ret
	.p2align 2
.Ltable_indexed_by_trailing_zeros_table:
	.long .Ltable_indexed_by_trailing_zeros_four-.Ltable_indexed_by_trailing_zeros_table+8, .Ltable_indexed_by_trailing_zeros_eight-.Ltable_indexed_by_trailing_zeros_table+8

computed_goto:
	push rbx
	lea rax, [rip+.Lcomputed_goto_first]
	lea rdx, [rip+.Lcomputed_goto_second]
	test ecx, ecx
	cmovz rax, rdx
	jmp rax
.Lcomputed_goto_first:
	mov ebx, 1
.Lcomputed_goto_second:
	pop rbx
	ret

computed_goto_to_a_fault:  #! not ok
	lea rax, [rip+.Lcomputed_goto_to_a_fault_first]
	lea rdx, [rip+.Lcomputed_goto_to_a_fault_second]
	test ecx, ecx
	cmovz rax, rdx
	jmp rax
.Lcomputed_goto_to_a_fault_first:
	ret
.Lcomputed_goto_to_a_fault_second:
	mov ebx, 1
	ret

jump_into_unrolled_code:  #! not ok
	and ecx, 3
	lea rax, [rip+.Ljump_into_unrolled_code_steps]
	lea rax, [rax+rcx*2]
	jmp rax
.Ljump_into_unrolled_code_steps:
	inc eax
	inc ebx
	inc eax
	inc eax
	ret

jump_through_an_argument_with_a_frame:  #! not ok
	push rbx
	jmp rcx

first_of_a_shared_tail:
	push rbx
	mov ebx, 1
	jmp .Lshared_tail

second_of_a_shared_tail:
	push rbx
	mov ebx, 2
.Lshared_tail:
	mov eax, ebx
	pop rbx
	ret

own_tail_with_another_frame:  #! not ok
	push rbx
	push rbp
	jmp .Lother_tail
owner_of_the_tail:
	push rbx
.Lother_tail:
	pop rbx
	ret

falls_into_the_next_function:
	mov edx, 1
takes_the_fall:
	lea eax, [rcx+rdx]
	ret

forgets_to_return:  #! not ok
	push rbx
	mov ebx, ecx
follows_the_forgetful:
	xor eax, eax
	ret

calls_abort:
	sub rsp, 40
	mov ebx, 1
	call abort

calls_abort_misaligned:
	sub rsp, 32
	call abort  #! stack-alignment

calls_a_helper_that_exits:
	test ecx, ecx
	jz .Lcalls_a_helper_that_exits_fail
	ret
.Lcalls_a_helper_that_exits_fail:
	sub rsp, 40
	call local_die
local_die:
	sub rsp, 40
	call exit

calls_an_unknown_function_last:  #! ok or undecided
	test ecx, ecx
	jz .Lcalls_an_unknown_function_last_fail
	ret
.Lcalls_an_unknown_function_last_fail:
	sub rsp, 40
	call report_fatal_error
	.p2align 4
after_the_unknown_call:
	xor eax, eax
	ret

calls_an_unknown_function_then_traps:
	sub rsp, 40
	call report_fatal_error
	int3
after_the_trap:
	xor eax, eax
	ret

recursive:
	push rbx
	sub rsp, 32
	mov ebx, ecx
	dec ecx
	jz .Lrecursive_out
	call recursive
.Lrecursive_out:
	add eax, ebx
	add rsp, 32
	pop rbx
	ret

recursive_helper_changes_a_register:
	call local_descend  #! callee-saved
	ret
local_descend:
	dec ecx
	jz .Lrecursive_helper_changes_a_register_out
	call local_descend
	inc rbx
.Lrecursive_helper_changes_a_register_out:
	ret

calls_the_next_instruction:
	call .Lcalls_the_next_instruction_here
.Lcalls_the_next_instruction_here:
	pop rax
	ret

calls_over_a_string:
	call .Lcalls_over_a_string_after
	.asciz "text"
.Lcalls_over_a_string_after:
	pop rax
	ret

calls_through_a_retpoline:
	sub rsp, 40
	mov rax, rcx
	call __x86_indirect_thunk_rax
	add rsp, 40
	jmp __x86_return_thunk

misaligned_through_a_retpoline:
	sub rsp, 32
	mov r11, rcx
	call __llvm_retpoline_r11  #! stack-alignment
	add rsp, 32
	ret

unbalanced_before_the_return_thunk:
	push rax
	jmp __x86_return_thunk  #! stack-balance

inline_retpoline:  #! ok or undecided
	call .Linline_retpoline_set
.Linline_retpoline_spin:
	pause
	lfence
	jmp .Linline_retpoline_spin
.Linline_retpoline_set:
	mov [rsp], rcx
	ret

profiled:
	call __fentry__
	mov rax, [rcx]
	ret

restores_a_context:  #! undecided
	mov rbx, [rcx]
	mov rbp, [rcx+8]
	mov r12, [rcx+16]
	mov rsp, [rcx+24]
	jmp qword ptr [rcx+32]

switches_context:  #! not ok
	push rbp
	push rbx
	mov [rcx], rsp
	mov rsp, rdx
	pop rbx
	pop rbp
	ret

saves_a_context:
	mov [rcx], rbx
	mov [rcx+8], rbp
	lea rdx, [rsp+8]
	mov [rcx+24], rdx
	mov rdx, [rsp]
	mov [rcx+32], rdx
	xor eax, eax
	ret

calls_on_another_stack:  #! ok or undecided
	push rbp
	mov rbp, rsp
	mov rsp, rdx
	call rcx
	mov rsp, rbp
	pop rbp
	ret

interrupt_handler:  #! ok or undecided
	push rax
	mov al, 0x20
	out 0x20, al
	pop rax
	iretq

interrupt_handler_changes_rax:  #! not ok
	mov al, 0x20
	out 0x20, al
	iretq

interrupt_handler_drops_an_error_code:  #! ok or undecided
	push rax
	mov rax, [rsp+8]
	pop rax
	add rsp, 8
	iretq

runs_off_the_end:  #! not ok
	mov eax, 1
