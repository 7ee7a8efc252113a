# The hidden result pointer.
# targets: sysv64
# ignore: unwind-missing
# header: struct big { long long a, b, c; }; void work(void);
# header: struct big forgets(void), returns_it(void), returns_its_end(void), loses_it_to_a_call(void);
# header: struct big keeps_it_in_the_frame(void), copies(void *), hands_it_on(void), on_one_path(int);
	.intel_syntax noprefix

forgets:
	mov qword ptr [rdi], 0
	ret  #! result-pointer

returns_it:
	mov rax, rdi
	ret

returns_its_end:
	lea rax, [rdi+24]
	ret  #! result-pointer

on_one_path:
	test esi, esi
	jz 1f
	mov rax, rdi
1:	ret  #! result-pointer

loses_it_to_a_call:
	sub rsp, 40
	mov rax, rdi
	call work
	add rsp, 40
	ret  #! result-pointer

keeps_it_in_the_frame:
	sub rsp, 56
	mov [rsp+48], rdi
	lea rdi, [rsp+32]
	call fill
	mov rax, [rsp+48]
	add rsp, 56
	ret

copies:
	mov rdx, 24
	jmp memcpy

hands_it_on:
	jmp returns_it
