# What is particular to 32-bit Windows.
# targets: win32
# header: int __attribute__((thiscall)) method(void *self, int a), __attribute__((thiscall)) lazy_method(void *self, int a);
# header: int plain(int), cdecl_that_pops(int);
	.intel_syntax noprefix

_stdcall@8:
	mov eax, [esp+4]
	ret 8

_stdcall_pops_nothing@8:
	mov eax, [esp+4]
	ret  #! stack-balance

_stdcall_pops_too_much@4:
	mov eax, [esp+4]
	ret 12  #! stack-balance

_stdcall_with_a_result_pointer@4:
	mov eax, [esp+4]
	mov dword ptr [eax], 0
	ret 8

_stdcall_pops_one_too_many@4:  #! not ok
	xor eax, eax
	ret 8

_stdcall_pops_by_hand@4:
	pop ecx
	pop eax
	jmp ecx

_stdcall_tail_call@4:
	jmp _other@4

_stdcall_tail_calls_a_larger_one@4:
	jmp _larger@12  #! stack-balance

_stdcall_tail_calls_cdecl@4:
	jmp _plain  #! stack-balance

@fastcall@12:
	lea eax, [ecx+edx]
	add eax, [esp+4]
	ret 4

@fastcall_of_a_double@8:
	fld qword ptr [esp+4]
	ret 8

@fastcall_pops_its_registers@12:
	lea eax, [ecx+edx]
	ret 16  #! stack-balance

@fastcall_pops_too_little@16:
	lea eax, [ecx+edx]
	ret 4  #! stack-balance

_method:
	mov eax, [ecx]
	add eax, [esp+4]
	ret 4

_lazy_method:
	mov eax, [ecx]
	ret  #! stack-balance

_cdecl_that_pops:
	mov eax, [esp+4]
	ret 4  #! stack-balance

_calls_stdcall:
	push 2
	push 1
	call _pair@8
	ret

_removes_stdcall_arguments_again:
	push 2
	push 1
	call _pair@8
	add esp, 8
	ret  #! stack-balance

_gives_stdcall_too_few:
	push 1
	call _pair@8
	ret  #! stack-balance

_calls_an_import:
	push 1
	call dword ptr [__imp__Sleep@4]
	ret

_removes_arguments_of_an_import:
	push 1
	call dword ptr [__imp__Sleep@4]
	pop ecx
	ret  #! stack-balance

_leaves_cdecl_arguments:
	push 1
	call _plain
	ret  #! stack-balance

_leaves_arguments_of_an_undecorated_name:  #! not ok
	push offset _text
	call _puts
	ret

_calls_a_method_through_a_table:
	push esi
	mov esi, [esp+8]
	mov eax, [esi]
	push 1
	push esi
	call dword ptr [eax+8]
	mov eax, esi
	pop esi
	ret

_calls_two_unknown_methods:
	push esi
	mov esi, [esp+8]
	push 1
	call dword ptr [esi]
	push 2
	push eax
	call dword ptr [esi+4]
	add esp, 8
	pop esi
	ret

_forgets_a_pop_after_an_unknown_call:  #! not ok
	push esi
	mov esi, [esp+8]
	call dword ptr [esi]
	ret

_divides:
	push 0
	push 10
	push edx
	push eax
	call __alldiv
	ret

_divides_and_removes_again:
	push 0
	push 10
	push edx
	push eax
	call __alldiv
	add esp, 16
	ret  #! stack-balance

_needs_only_four:
	push 1
	call _plain
	pop ecx
	ret

_off_by_two:
	sub esp, 2
	push 1
	call _plain  #! stack-alignment
	add esp, 6
	ret

_vector_needs_16_at_entry:
	sub esp, 28
	movaps [esp], xmm0  #! stack-alignment warning
	add esp, 28
	ret

_unprobed:
	sub esp, 8192  #! stack-probe
	mov [esp], eax
	add esp, 8192
	ret

_chkstk_allocates:
	mov eax, 8192
	call __chkstk
	mov [esp], ecx
	add esp, 8192
	ret

_alloca_probe_allocates:
	mov eax, 8192
	call __alloca_probe
	mov [esp], ecx
	add esp, 8192
	ret

_libgcc_alloca_allocates:
	mov eax, 8192
	call __alloca
	mov [esp], ecx
	add esp, 8192
	ret

_allocates_again_after_chkstk:  #! not ok
	mov eax, 2048
	call __chkstk
	sub esp, 2048
	add esp, 2048
	ret

_chkstk_ms_only_probes:
	mov eax, 8192
	call ___chkstk_ms
	sub esp, eax
	mov [esp], ecx
	add esp, 8192
	ret

_trusts_chkstk_ms_to_allocate:
	mov eax, 8192
	call ___chkstk_ms
	add esp, 8192
	ret  #! stack-balance

_aligned_alloca:
	push ebp
	mov ebp, esp
	mov eax, [ebp+8]
	call __alloca_probe_16
	movaps [esp], xmm0
	leave
	ret

_probed_by_a_loop:
	push ebp
	mov ebp, esp
	lea eax, [esp-16384]
.L_probed_by_a_loop_page:
	sub esp, 4096
	or dword ptr [esp], 0
	cmp esp, eax
	jne .L_probed_by_a_loop_page
	sub esp, 40
	mov [esp], ecx
	leave
	ret

_checks_its_cookie:
	push ecx
	mov eax, 1
	mov ecx, [esp]
	call @__security_check_cookie@4
	inc eax
	pop ecx
	ret

_structured_handler:
	push 12
	push offset _scopes
	call __SEH_prolog4
	xor ebx, ebx
	xor esi, esi
	mov [ebp-28], ebx
	call __SEH_epilog4
	ret

_structured_handler_left_linked:  #! not ok
	push 8
	push offset _scopes
	call __SEH_prolog4
	ret

_links_a_handler_by_hand:
	push offset _handler
	push dword ptr fs:[0]
	mov dword ptr fs:[0], esp
	pop dword ptr fs:[0]
	add esp, 4
	ret

_guarded_call:
	push esi
	mov esi, [esp+8]
	mov ecx, esi
	call dword ptr [___guard_check_icall_fptr]
	call ecx
	pop esi
	ret

_exits:
	mov ebx, 1
	push 0
	call _ExitProcess@4

# The balance alone would also let the first callee remove the saved edi, and the second nothing.
_saves_just_before_a_call:
	push esi
	push edi
	call dword ptr [eax]
	push 7
	mov edi, eax
	call pointer_in_eax
	call eax
	push edi
	call dword ptr [edi]
	pop edi
	pop esi
	ret
pointer_in_eax:
	mov eax, [_handler]
	ret
