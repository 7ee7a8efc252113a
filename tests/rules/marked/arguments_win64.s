# The rules that need a prototype, on Microsoft x64.
# targets: win64
# header: int reads_r8(int *), reads_rcx(int *), fills_its_homes(int), second_double(int, double), first_vector(int, double);
# header: typedef int five(int, int, int, int, int); five forgets_the_homes, counts_the_homes, reads_a_sixth;
# header: typedef char pick(char *, long); pick wide_index, extended_index;
	.intel_syntax noprefix

reads_r8:
	mov eax, [r8]  #! argument-access
	ret

reads_rcx:
	mov eax, [rcx]
	ret

fills_its_homes:
	mov [rsp+8], rcx
	mov [rsp+32], r9
	mov eax, [rsp+8]
	ret

second_double:
	cvttsd2si eax, xmm1
	ret

first_vector:
	cvttsd2si eax, xmm0  #! argument-access
	ret

forgets_the_homes:
	mov eax, [rsp+8]  #! argument-access
	ret

counts_the_homes:
	mov eax, [rsp+40]
	ret

reads_a_sixth:
	mov eax, [rsp+48]  #! argument-access
	ret

wide_index:
	mov al, [rcx+rdx]  #! argument-width
	ret

extended_index:
	movsxd rdx, edx
	mov al, [rcx+rdx]
	ret
