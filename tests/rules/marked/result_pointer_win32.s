# The hidden result pointer.
# targets: win32
# header: struct big { int a, b, c; }; struct big forgets(void), returns_it(void);
	.intel_syntax noprefix

_forgets:
	mov ecx, [esp+4]
	mov dword ptr [ecx], 0
	ret  #! result-pointer

_returns_it:
	mov eax, [esp+4]
	mov dword ptr [eax], 0
	ret
