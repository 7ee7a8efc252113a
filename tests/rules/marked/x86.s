# Both 32-bit x86 conventions. Calls are aligned to 16, which suits either.
# targets: sysv32 win32
	.intel_syntax noprefix
	.text

never_saved:
	mov esi, [esp+4]  #! callee-saved
	mov eax, [esi]
	ret

saved:
	push esi
	mov esi, [esp+8]
	mov eax, [esi]
	pop esi
	ret

saved_as_a_word:
	push bx
	xor ebx, ebx
	pop bx
	ret  #! callee-saved

pushad_and_popad:
	pushad
	cpuid
	mov [esp+28], eax
	popad
	ret

pushad_slot_of_ebx_overwritten:
	pushad
	mov [esp+16], eax
	popad
	ret  #! callee-saved

saved_in_a_vector:
	movd xmm0, ebx
	xor ebx, ebx
	movd ebx, xmm0
	ret

saved_in_mmx:
	movd mm7, ebp
	xor ebp, ebp
	movd ebp, mm7
	emms
	ret

saved_in_an_argument_slot:
	mov eax, [esp+4]
	mov [esp+4], ebx
	mov ebx, eax
	mov ebx, [esp+4]
	ret

exchanged_with_an_argument:
	xchg ebx, [esp+4]
	mov eax, [ebx]
	mov ebx, [esp+4]
	ret

sp_as_a_general_register:  #! ok or undecided
	movd mm0, esp
	mov esp, [esp+4]
	add eax, esp
	movd esp, mm0
	emms
	ret

return_address_overwritten:
	push ebp
	mov ebp, esp
	mov [ebp+4], eax  #! return-address
	pop ebp
	ret

push_without_pop:
	push eax
	ret  #! stack-balance

no_red_zone:
	mov [esp-4], eax  #! below-stack
	mov eax, [esp-4]
	ret

control_word_below_sp:
	fnstcw [esp-2]  #! below-stack
	movzx eax, word ptr [esp-2]
	ret

locals_without_allocation:
	push ebp
	mov ebp, esp
	mov dword ptr [ebp-4], 0  #! below-stack
	mov eax, [ebp-4]
	pop ebp
	ret

counter_lost_to_a_call:
	sub esp, 12
	mov ecx, 4
.Lcounter_lost_to_a_call_next:
	call work
	dec ecx  #! stale-register
	jnz .Lcounter_lost_to_a_call_next
	add esp, 12
	ret

edx_is_a_result:
	sub esp, 12
	call work
	add eax, edx
	add esp, 12
	ret

arguments_removed_by_pops:
	push eax
	push 2
	push 1
	call work
	pop ecx
	pop ecx
	pop ecx
	ret

arguments_removed_into_ebx:
	sub esp, 8
	push 1
	call work
	pop ebx  #! callee-saved
	add esp, 8
	ret

arguments_removed_twice:  #! not ok
	sub esp, 8
	push 1
	call work
	add esp, 4
	add esp, 12
	ret

arguments_removed_late:
	sub esp, 8
	push 1
	call work
	sub esp, 12
	push eax
	call work
	add esp, 28
	ret

arguments_removed_by_leave:
	push ebp
	mov ebp, esp
	push 2
	push 1
	call work
	leave
	ret

arguments_partly_removed_under_a_frame_pointer:
	push ebp
	mov ebp, esp
	push ebx
	sub esp, 8
	push 3
	push 2
	push 1
	call eax
	add esp, 12
	mov ebx, eax
	push 3
	push 2
	push 1
	call ebx
	add esp, 16
	mov ebx, [ebp-4]
	leave
	ret

arguments_left_by_a_helper:
	push 1
	call local_identity
	ret  #! stack-balance
local_identity:
	mov eax, [esp+4]
	ret

arguments_removed_by_a_helper:
	push 1
	call local_popping
	ret
local_popping:
	mov eax, [esp+4]
	ret 4

arguments_removed_by_both:
	push 1
	call local_tidy
	add esp, 4
	ret  #! stack-balance
local_tidy:
	mov eax, [esp+4]
	ret 4

returns_disagree:  #! not ok
	cmp dword ptr [esp+4], 0
	je .Lreturns_disagree_zero
	ret 4
.Lreturns_disagree_zero:
	ret

pc_by_call_and_pop:
	call .Lpc_by_call_and_pop_here
.Lpc_by_call_and_pop_here:
	pop ecx
	mov eax, [ecx+64]
	ret

pc_thunk_into_ebx:
	call __x86.get_pc_thunk.bx  #! callee-saved
	mov eax, [ebx+64]
	ret

pc_thunk_into_a_saved_ebx:
	push ebx
	mov ecx, [esp+8]
	call __x86.get_pc_thunk.bx
	mov eax, [ebx+ecx]
	pop ebx
	ret

nameless_pc_thunk:
	call local_pc  #! callee-saved
	ret
local_pc:
	mov esi, [esp]
	ret

realigned:
	push ebp
	mov ebp, esp
	and esp, -16
	sub esp, 32
	movaps [esp+16], xmm0
	call work
	leave
	ret

realigned_like_main:
	lea ecx, [esp+4]
	and esp, -32
	push dword ptr [ecx-4]
	push ebp
	mov ebp, esp
	push ecx
	sub esp, 4
	call work
	mov ecx, [ebp-4]
	leave
	lea esp, [ecx-4]
	ret

realigned_with_sp_in_the_frame:
	mov eax, esp
	sub esp, 68
	and esp, -16
	mov [esp+64], eax
	movdqa [esp+48], xmm0
	mov esp, [esp+64]
	ret

realigned_then_offset:
	push ebp
	mov ebp, esp
	and esp, -16
	sub esp, 24
	movaps [esp], xmm0  #! stack-alignment
	leave
	ret

absolute_table:
	mov eax, [esp+4]
	cmp eax, 1
	ja .Labsolute_table_out
	jmp dword ptr [.Labsolute_table_table+eax*4]
.Labsolute_table_fault:
	mov edi, 1  #! callee-saved
.Labsolute_table_out:
	ret
	.p2align 2
.Labsolute_table_table:
	.long .Labsolute_table_out, .Labsolute_table_fault

direction_left_set:
	std  #! direction-flag
	ret

direction_cleared:
	std
	cld
	ret

mmx_at_a_call:
	sub esp, 12
	pxor mm0, mm0  #! mmx-state warning
	call work
	emms
	add esp, 12
	ret

mmx_cleared_by_femms:
	pxor mm0, mm0
	femms
	ret

identifies_the_cpu:
	pushfd
	pop eax
	mov ecx, eax
	xor eax, 0x200000
	push eax
	popfd
	pushfd
	pop eax
	xor eax, ecx
	ret

restores_a_context:  #! undecided
	mov edx, [esp+4]
	mov ebx, [edx]
	mov esp, [edx+16]
	jmp dword ptr [edx+20]

interrupt_handler:  #! ok or undecided
	pushad
	cld
	mov al, 0x20
	out 0x20, al
	popad
	iretd

interrupt_handler_unbalanced:  #! not ok
	pushad
	mov al, 0x20
	out 0x20, al
	iretd
