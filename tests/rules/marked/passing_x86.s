# Arguments on the stack of 32-bit x86.
# targets: sysv32
# ignore: stack-alignment
	.intel_syntax noprefix

pushes_a_lost_argument:
	call rand  #! stale-register
	push ecx
	call putchar
	add esp, 4
	ret

pushes_lost_padding:
	call rand
	push ecx
	push eax
	call putchar
	add esp, 8
	ret

pushes_a_value_that_it_set_too_early:
	mov ecx, 5
	call rand  #! stale-register
	push ecx
	call work
	add esp, 4
	ret

memset_over_a_save:
	push ebx
	sub esp, 40
	lea eax, [esp+12]
	mov [esp], eax
	mov dword ptr [esp+4], 0
	mov dword ptr [esp+8], 32
	call memset  #! frame-overrun
	add esp, 40
	pop ebx
	ret

stores_a_lost_argument:
	sub esp, 12
	call rand  #! stale-register
	mov [esp], ecx
	call putchar
	add esp, 12
	ret

stores_a_partly_set_argument:
	sub esp, 12
	call rand  #! stale-register
	mov cl, 10
	mov [esp], ecx
	call putchar
	add esp, 12
	ret
