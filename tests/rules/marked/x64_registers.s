# Preserved and volatile registers under both 64-bit x86 conventions.
# targets: sysv64 win64
# ignore: vzeroupper unwind-missing
	.intel_syntax noprefix

never_saved:
	mov r12, rcx  #! callee-saved
	lea rax, [r12+1]
	ret

saved:
	push r12
	mov r12, rcx
	lea rax, [r12+1]
	pop r12
	ret

low_byte_changed:
	mov bl, 1  #! callee-saved
	ret

high_byte_changed:
	mov bh, cl  #! callee-saved
	ret

moved_onto_itself_in_32_bits:
	mov ebx, ebx  #! callee-saved
	ret

moved_onto_itself:
	mov rbx, rbx
	xchg rbp, rbp
	lea r12, [r12+0]
	ret

conditionally_moved:
	test ecx, ecx
	cmovz rbx, rdx  #! callee-saved
	ret

set_from_flags:
	test ecx, ecx
	setz bl  #! callee-saved
	ret

pops_in_the_wrong_order:
	push rbx
	push rbp
	pop rbx
	pop rbp
	ret  #! callee-saved

restored_on_one_path:
	sub rsp, 8
	mov [rsp], rbx
	mov rbx, rcx  #! callee-saved
	test edx, edx
	jz .Lrestored_on_one_path_out
	mov rbx, [rsp]
.Lrestored_on_one_path_out:
	add rsp, 8
	ret

saved_after_the_change:
	xor ebx, ebx  #! callee-saved
	push rbx
	pop rbx
	ret

saved_in_32_bits:
	sub rsp, 8
	mov [rsp], ebx
	mov rbx, rcx  #! callee-saved
	mov ebx, [rsp]
	add rsp, 8
	ret

save_half_overwritten:
	push rbx
	mov dword ptr [rsp+4], 0  #! callee-saved
	pop rbx
	ret

save_overlapped_by_a_vector:
	push rbx
	sub rsp, 8
	movups [rsp], xmm0  #! callee-saved
	add rsp, 8
	pop rbx
	ret

save_incremented:
	push rbx
	inc qword ptr [rsp]  #! callee-saved
	pop rbx
	ret

save_overwritten_through_a_copy_of_sp:
	push rbx
	mov rax, rsp
	mov [rax], rcx  #! callee-saved
	pop rbx
	ret

save_overwritten_by_x87:
	push rbx
	sub rsp, 8
	fldz
	fstp tbyte ptr [rsp]  #! callee-saved
	add rsp, 8
	pop rbx
	ret

save_overwritten_by_stmxcsr:
	push rbx
	stmxcsr [rsp]  #! callee-saved
	pop rbx
	ret

save_overwritten_by_a_loop:  #! not ok
	push rbx
	sub rsp, 32
	xor eax, eax
.Lsave_overwritten_by_a_loop_next:
	mov qword ptr [rsp+rax*8], 0
	inc eax
	cmp eax, 5
	jne .Lsave_overwritten_by_a_loop_next
	add rsp, 32
	pop rbx
	ret

buffer_filled_by_a_loop:
	push rbx
	sub rsp, 32
	xor eax, eax
.Lbuffer_filled_by_a_loop_next:
	mov qword ptr [rsp+rax*8], 0
	inc eax
	cmp eax, 4
	jne .Lbuffer_filled_by_a_loop_next
	add rsp, 32
	pop rbx
	ret

save_overwritten_by_rep_stos:  #! not ok
	push rdi
	push rbx
	sub rsp, 32
	mov rdi, rsp
	mov ecx, 5
	xor eax, eax
	rep stosq
	add rsp, 32
	pop rbx
	pop rdi
	ret

buffer_filled_by_rep_stos:
	push rdi
	push rbx
	sub rsp, 32
	mov rdi, rsp
	mov ecx, 4
	xor eax, eax
	rep stosq
	add rsp, 32
	pop rbx
	pop rdi
	ret

save_overwritten_through_one_of_two_pointers:  #! not ok
	push rbx
	sub rsp, 16
	mov rax, rsp
	test ecx, ecx
	jz .Lsave_overwritten_through_one_of_two_pointers_store
	lea rax, [rsp+16]
.Lsave_overwritten_through_one_of_two_pointers_store:
	mov [rax], rdx
	add rsp, 16
	pop rbx
	ret

cpuid_writes_rbx:
	xor eax, eax
	cpuid  #! callee-saved
	ret

cpuid_with_xchg:
	xor eax, eax
	xchg r8, rbx
	cpuid
	xchg r8, rbx
	ret

mulx_writes_two:
	mulx rax, rbx, rcx  #! callee-saved
	ret

xadd_writes_its_source:
	lock xadd [rcx], rbx  #! callee-saved
	ret

cmpxchg16b_only_reads_rbx:
	lock cmpxchg16b [rcx]
	ret

adcx_chain:
	adcx r13, rax  #! callee-saved
	ret

leave_without_a_frame:  #! not ok
	leave
	ret

enter_and_leave:
	enter 32, 0
	mov [rbp-8], rcx
	mov rax, [rbp-8]
	leave
	ret

frame_pointer_not_saved:
	mov rbp, rsp  #! callee-saved
	mov rax, rcx
	ret

saved_in_a_volatile_register:
	mov r10, rbx
	mov rbx, rcx
	mov rbx, r10
	ret

saved_in_a_volatile_register_across_a_call:  #! not ok
	sub rsp, 40
	mov r10, rbx
	mov rbx, rcx
	call work
	mov rbx, r10
	add rsp, 40
	ret

saved_in_another_preserved_register:
	push r12
	sub rsp, 32
	mov r12, rbx
	mov rbx, rcx
	call work
	mov rbx, r12
	add rsp, 32
	pop r12
	ret

saved_in_a_vector:
	movq xmm0, rbx
	mov rbx, rcx
	movq rbx, xmm0
	ret

saved_in_a_vector_by_movd:
	movd xmm0, ebx
	mov rbx, rcx  #! callee-saved
	movd ebx, xmm0
	ret

saved_in_vector_halves:
	movq xmm0, rbx
	pinsrq xmm0, rbp, 1
	xor ebx, ebx
	xor ebp, ebp
	movq rbx, xmm0
	pextrq rbp, xmm0, 1
	ret

vector_halves_swapped:
	vmovq xmm0, rbx
	vpinsrq xmm0, xmm0, rbp, 1
	vmovq rbp, xmm0
	vpextrq rbx, xmm0, 1
	ret  #! callee-saved

saved_by_unpacking:
	movq xmm0, rbx
	movq xmm1, rbp
	punpcklqdq xmm0, xmm1
	xor ebx, ebx
	xor ebp, ebp
	movq rbx, xmm0
	movhlps xmm0, xmm0
	movq rbp, xmm0
	ret

saved_by_shuffling:  #! ok or undecided
	movq xmm0, rbx
	pshufd xmm1, xmm0, 0x4e
	xor ebx, ebx
	psrldq xmm1, 8
	movq rbx, xmm1
	ret

saved_in_a_vector_that_is_reused:
	movq xmm0, rbx
	paddd xmm0, xmm1
	movq rbx, xmm0  #! callee-saved
	ret

saved_in_a_vector_before_vzeroupper:
	vmovq xmm0, rbx
	xor ebx, ebx
	vzeroupper
	vmovq rbx, xmm0
	ret

saved_in_mmx:
	movq mm0, rbx
	xor ebx, ebx
	movq rbx, mm0
	emms
	ret

saved_in_a_mask_register:
	kmovq k1, rbx
	xor ebx, ebx
	kmovq rbx, k1
	ret

saved_in_a_global:  #! ok or undecided
	mov [rip+spare], rbx
	xor ebx, ebx
	mov rbx, [rip+spare]
	ret

loaded_from_another_global:  #! not ok
	mov [rip+spare], rbx
	xor ebx, ebx
	mov rbx, [rip+other]
	ret

saved_in_a_context:  #! ok or undecided
	mov [rcx+8], rbx
	xor ebx, ebx
	mov rbx, [rcx+8]
	ret

stored_for_the_caller_then_changed:
	mov [rcx], rbx
	xor ebx, ebx  #! callee-saved
	ret

exchanged_with_a_slot:
	push rcx
	xchg [rsp], rbx
	add rbx, 1
	pop rbx
	ret

moved_between_slots:
	push rbx
	push qword ptr [rsp]
	xor ebx, ebx
	pop rbx
	add rsp, 8
	ret

popped_into_a_slot:
	sub rsp, 8
	push rbx
	pop qword ptr [rsp]
	xor ebx, ebx
	pop rbx
	ret

two_saves_moved_as_a_vector:
	push rbx
	push rbp
	movups xmm0, [rsp]
	sub rsp, 16
	movups [rsp], xmm0
	xor ebx, ebx
	pop rbp
	pop rbx
	add rsp, 16
	ret

added_and_subtracted:
	add rbx, 64
	mov rax, [rbx]
	sub rbx, 64
	ret

added_and_subtracted_in_32_bits:
	add ebx, 64  #! callee-saved
	sub ebx, 64
	ret

added_in_a_loop:  #! not ok
.Ladded_in_a_loop_next:
	inc rbx
	dec ecx
	jnz .Ladded_in_a_loop_next
	dec rbx
	ret

shrink_wrapped:
	test ecx, ecx
	jz .Lshrink_wrapped_out
	push rbx
	sub rsp, 32
	mov ebx, ecx
	call work
	add eax, ebx
	add rsp, 32
	pop rbx
.Lshrink_wrapped_out:
	ret

changed_before_the_wrapped_save:
	mov ebx, ecx  #! callee-saved
	test ecx, ecx
	jz .Lchanged_before_the_wrapped_save_out
	push rbx
	pop rbx
.Lchanged_before_the_wrapped_save_out:
	ret

saved_under_a_repeated_test:
	sub rsp, 8
	test r8d, r8d
	jz .Lsaved_under_a_repeated_test_body
	mov [rsp], rbx
	mov ebx, 5
.Lsaved_under_a_repeated_test_body:
	add eax, 1
	test r8d, r8d
	jz .Lsaved_under_a_repeated_test_out
	mov rbx, [rsp]
.Lsaved_under_a_repeated_test_out:
	add rsp, 8
	ret

pushed_under_a_repeated_comparison:
	cmp r8, 16
	jb .Lpushed_under_a_repeated_comparison_body
	push rbx
	mov ebx, 5
.Lpushed_under_a_repeated_comparison_body:
	add eax, 1
	cmp r8, 16
	jb .Lpushed_under_a_repeated_comparison_out
	pop rbx
.Lpushed_under_a_repeated_comparison_out:
	ret

pushed_under_a_flag:
	xor r9d, r9d
	test ecx, ecx
	jz .Lpushed_under_a_flag_body
	push rbx
	mov ebx, 5
	mov r9d, 1
.Lpushed_under_a_flag_body:
	dec ecx
	test r9d, r9d
	jz .Lpushed_under_a_flag_out
	pop rbx
.Lpushed_under_a_flag_out:
	ret

tested_value_changes_in_between:  #! not ok
	sub rsp, 8
	test r8d, r8d
	jz .Ltested_value_changes_in_between_body
	mov [rsp], rbx
	mov ebx, 5
.Ltested_value_changes_in_between_body:
	dec r8d
	test r8d, r8d
	jz .Ltested_value_changes_in_between_out
	mov rbx, [rsp]
.Ltested_value_changes_in_between_out:
	add rsp, 8
	ret

comparisons_differ_by_one:  #! not ok
	cmp r8, 16
	jb .Lcomparisons_differ_by_one_body
	push rbx
	mov ebx, 5
.Lcomparisons_differ_by_one_body:
	cmp r8, 16
	jbe .Lcomparisons_differ_by_one_out
	pop rbx
.Lcomparisons_differ_by_one_out:
	ret

comparisons_differ_in_sign:  #! not ok
	cmp r8, 16
	jb .Lcomparisons_differ_in_sign_body
	push rbx
	mov ebx, 5
.Lcomparisons_differ_in_sign_body:
	cmp r8, 16
	jl .Lcomparisons_differ_in_sign_out
	pop rbx
.Lcomparisons_differ_in_sign_out:
	ret

tests_differ_in_width:  #! not ok
	test r8d, r8d
	jz .Ltests_differ_in_width_body
	push rbx
	mov ebx, 5
.Ltests_differ_in_width_body:
	test r8, r8
	jz .Ltests_differ_in_width_out
	pop rbx
.Ltests_differ_in_width_out:
	ret

tested_memory_changes_in_between:  #! not ok
	cmp dword ptr [rcx], 0
	jz .Ltested_memory_changes_in_between_body
	push rbx
	mov ebx, 5
.Ltested_memory_changes_in_between_body:
	mov [rdx], eax
	cmp dword ptr [rcx], 0
	jz .Ltested_memory_changes_in_between_out
	pop rbx
.Ltested_memory_changes_in_between_out:
	ret

flags_are_from_a_later_instruction:
	xor eax, eax
	cmp eax, 0
	bt ecx, 3
	jnc .Lflags_are_from_a_later_instruction_out
	mov ebx, 1  #! callee-saved
.Lflags_are_from_a_later_instruction_out:
	ret

flags_are_from_a_float_comparison:
	xor eax, eax
	test eax, eax
	ucomisd xmm0, xmm1
	je .Lflags_are_from_a_float_comparison_out
	mov ebx, 1  #! callee-saved
.Lflags_are_from_a_float_comparison_out:
	ret

changed_in_the_third_round:
	xor eax, eax
.Lchanged_in_the_third_round_next:
	cmp eax, 2
	jne .Lchanged_in_the_third_round_skip
	mov ebx, 1  #! callee-saved
.Lchanged_in_the_third_round_skip:
	inc eax
	cmp eax, ecx
	jb .Lchanged_in_the_third_round_next
	ret

local_flag_that_a_callee_sets:
	sub rsp, 56
	mov dword ptr [rsp+32], 0
	lea rcx, [rsp+32]
	lea rdx, [rsp+32]
	call work
	cmp dword ptr [rsp+32], 0
	je .Llocal_flag_that_a_callee_sets_out
	mov ebx, 1  #! callee-saved
.Llocal_flag_that_a_callee_sets_out:
	add rsp, 56
	ret

local_flag_that_an_indexed_store_sets:
	sub rsp, 24
	mov qword ptr [rsp+8], 0
	and ecx, 1
	mov qword ptr [rsp+rcx*8], 1
	cmp qword ptr [rsp+8], 0
	je .Llocal_flag_that_an_indexed_store_sets_out
	mov ebx, 1  #! callee-saved
.Llocal_flag_that_an_indexed_store_sets_out:
	add rsp, 24
	ret

changed_before_a_tail_call:
	mov r15, rcx  #! callee-saved
	jmp work

changed_before_a_conditional_tail_call:
	push rbx
	mov ebx, ecx
	pop rax
	test ecx, ecx
	mov rax, rax
	jnz work  #! callee-saved
	ud2

changed_before_an_indirect_tail_call:
	mov r14, [rcx]  #! callee-saved
	jmp qword ptr [r14+8]

indirect_tail_call:
	mov rax, [rcx]
	jmp qword ptr [rax+8]

changed_before_a_trap:
	mov rbx, rcx
	ud2

changed_after_a_breakpoint:  #! not ok
	int3
	mov rbx, rcx
	ret

never_returns:
	mov rbx, rcx
.Lnever_returns_again:
	pause
	jmp .Lnever_returns_again

helper_changes_what_was_not_saved:
	push rbx
	call local_round  #! callee-saved
	pop rbx
	ret
local_round:
	add rbx, rcx
	xor r12, rbx
	ret

helper_changes_what_was_saved:
	push rbx
	push r12
	call local_mix
	pop r12
	pop rbx
	ret
local_mix:
	add rbx, rcx
	xor r12, rbx
	ret

helper_of_a_helper_changes_it:
	call local_outer  #! callee-saved
	ret
local_outer:
	call local_inner
	ret
local_inner:
	inc r13
	ret

jumps_to_a_helper_that_changes_it:  #! not ok
	jmp local_tail
local_tail:
	xor r13d, r13d
	ret

helpers_save_and_restore:
	call local_enter
	xor ebx, ebx
	call local_leave
	ret
local_enter:
	mov r11, rbx
	ret
local_leave:
	mov rbx, r11
	ret

helper_overwrites_the_save_of_its_caller:  #! not ok
	push rbx
	call local_spill
	pop rbx
	ret
local_spill:
	mov [rsp+8], rcx
	ret

helper_uses_the_frame_of_its_caller:
	push rbx
	sub rsp, 16
	call local_scratch
	mov rax, [rsp]
	add rsp, 16
	pop rbx
	ret
local_scratch:
	mov [rsp+8], rcx
	mov rbx, rcx
	ret

helper_through_a_register:
	push rbx
	lea rax, [rip+local_pass]
	call rax
	pop rbx
	ret
local_pass:
	xor ebx, ebx
	ret

one_of_two_helpers_through_a_register:
	push rbx
	lea rax, [rip+local_narrow]
	lea rdx, [rip+local_wide]
	test ecx, ecx
	cmovnz rax, rdx
	call rax
	pop rbx
	ret
local_narrow:  #! ok or undecided
	xor ebx, ebx
	ret
local_wide:  #! ok or undecided
	mov ebx, 1
	ret

hands_out_a_callback:
	lea rax, [rip+local_callback]
	ret
local_callback:
	xor ebx, ebx  #! callee-saved
	ret

counter_lost_to_a_call:
	sub rsp, 40
	mov r10d, 4
.Lcounter_lost_to_a_call_next:
	call work
	dec r10d  #! stale-register
	jnz .Lcounter_lost_to_a_call_next
	add rsp, 40
	ret

argument_lost_to_a_call:
	sub rsp, 40
	call work
	mov eax, [rcx]  #! stale-register
	add rsp, 40
	ret

lost_value_is_returned:
	sub rsp, 40
	mov r8, rcx
	call work
	mov rax, r8  #! stale-register
	add rsp, 40
	ret

lost_value_is_stored:
	push rbx
	sub rsp, 32
	mov rbx, rcx
	mov r9d, 7
	call work
	mov [rbx], r9  #! stale-register
	add rsp, 32
	pop rbx
	ret

lost_value_is_called:
	sub rsp, 40
	mov r11, rcx
	call work
	call r11  #! stale-register
	add rsp, 40
	ret

lost_float:
	sub rsp, 40
	movaps xmm3, xmm0
	call work
	addsd xmm0, xmm3  #! stale-register
	add rsp, 40
	ret

loop_counter_in_rcx:
	sub rsp, 40
	mov ecx, 4
.Lloop_counter_in_rcx_next:
	call work
	loop .Lloop_counter_in_rcx_next  #! stale-register
	add rsp, 40
	ret

lost_shift_count:
	sub rsp, 40
	mov ecx, 4
	call work
	shl eax, cl  #! stale-register
	add rsp, 40
	ret

lost_on_one_path:
	sub rsp, 40
	test edx, edx
	jz .Llost_on_one_path_use
	call work
.Llost_on_one_path_use:
	mov rax, [r8]  #! stale-register
	add rsp, 40
	ret

flags_lost_to_a_call:  #! not ok
	sub rsp, 40
	cmp ecx, 3
	call work
	je .Lflags_lost_to_a_call_out
	xor eax, eax
.Lflags_lost_to_a_call_out:
	add rsp, 40
	ret

zeroed_after_a_call:
	sub rsp, 40
	call work
	xor ecx, ecx
	sub r8, r8
	pxor xmm2, xmm2
	pcmpeqd xmm3, xmm3
	vpxor xmm4, xmm5, xmm5
	or r9, -1
	and r10d, 0
	add eax, ecx
	add rax, r8
	add rax, r9
	add rax, r10
	paddd xmm2, xmm3
	paddd xmm2, xmm4
	movq rcx, xmm2
	add rax, rcx
	add rsp, 40
	ret

mask_from_the_carry:
	sub rsp, 40
	call work
	cmp eax, 1
	sbb ecx, ecx
	and eax, ecx
	add rsp, 40
	ret

byte_set_after_a_call:
	sub rsp, 40
	call work
	test eax, eax
	setz cl
	movzx eax, cl
	add rsp, 40
	ret

converted_after_a_call:
	sub rsp, 40
	call work
	cvtsi2sd xmm2, eax
	vcvtsi2sd xmm3, xmm4, eax
	sqrtsd xmm5, xmm2
	addsd xmm5, xmm3
	movapd xmm0, xmm5
	add rsp, 40
	ret

vector_built_from_halves:
	push rbx
	sub rsp, 32
	mov rbx, rcx
	call work
	movlps xmm2, [rbx]
	movhps xmm2, [rbx+16]
	movups [rbx], xmm2
	pinsrd xmm3, eax, 0
	movd [rbx], xmm3
	vpternlogd zmm4, zmm4, zmm4, 255
	vmovups [rbx], zmm4
	add rsp, 32
	pop rbx
	ret

long_nop_after_a_call:
	sub rsp, 40
	call work
	nop dword ptr [rcx+r8]
	add rsp, 40
	ret

helper_keeps_a_volatile_register:
	mov r10d, 4
.Lhelper_keeps_a_volatile_register_next:
	call local_step
	dec r10d
	jnz .Lhelper_keeps_a_volatile_register_next
	ret
local_step:
	add eax, 1
	ret

helper_loses_it_to_its_own_callee:
	sub rsp, 40
	mov r10d, 4
.Lhelper_loses_it_to_its_own_callee_next:
	call local_wrapper
	dec r10d  #! stale-register
	jnz .Lhelper_loses_it_to_its_own_callee_next
	add rsp, 40
	ret
local_wrapper:
	jmp work

direction_left_set:
	std  #! direction-flag
	ret

direction_set_at_a_call:
	sub rsp, 40
	std  #! direction-flag
	call work
	cld
	add rsp, 40
	ret

direction_set_at_a_tail_call:
	std  #! direction-flag
	jmp work

direction_cleared:
	std
	cld
	ret

direction_restored_by_popf:
	pushfq
	std
	popfq
	ret

direction_set_again_by_popf:
	std
	pushfq
	cld
	popfq  #! direction-flag
	ret

direction_cleared_on_one_path:
	std  #! direction-flag
	test ecx, ecx
	jz .Ldirection_cleared_on_one_path_out
	cld
.Ldirection_cleared_on_one_path_out:
	ret

direction_set_for_a_helper:
	std
	call local_backward
	cld
	ret
local_backward:
	mov eax, 1
	ret

direction_set_by_a_helper:
	call local_reverse  #! direction-flag
	ret
local_reverse:
	std
	ret

mmx_left_on:
	movq mm0, [rcx]  #! mmx-state warning
	movq [rdx], mm0
	ret

mmx_cleared:
	movq mm0, [rcx]
	movq [rdx], mm0
	emms
	ret

mmx_cleared_on_one_path:
	pxor mm0, mm0  #! mmx-state warning
	test ecx, ecx
	jz .Lmmx_cleared_on_one_path_out
	emms
.Lmmx_cleared_on_one_path_out:
	ret

sse_is_not_mmx:
	movq xmm0, [rcx]
	paddb xmm0, xmm0
	movq [rdx], xmm0
	ret

unknown_instruction:  #! undecided
	.byte 0x0f, 0x04
	ret

unknown_instruction_out_of_reach:
	ret
	.byte 0x0f, 0x04

instruction_spelled_in_bytes:  #! not ok
	.byte 0x0f, 0xa2
	ret

rep_ret:
	endbr64
	.byte 0xf3, 0xc3
