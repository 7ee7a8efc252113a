# The hidden result pointer.
# targets: sysv32
# header: struct big { int a, b, c; }; struct big forgets(void), returns_it(void);
	.intel_syntax noprefix

forgets:
	mov ecx, [esp+4]
	mov dword ptr [ecx], 0
	ret 4  #! result-pointer

returns_it:
	mov eax, [esp+4]
	mov dword ptr [eax], 0
	ret 4
