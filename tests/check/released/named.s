	.globl two_causes, two_registers, two_doubts
two_causes:
	call first
	call second
	ret
two_registers:
	xchg %rbx, %r12
	test %edi, %edi
	jz 1f
	ret
1:	xor %ebx, %ebx
	ret
two_doubts:
	test %edi, %edi
	jz 1f
	mov (%rdi), %rsp
	ret
1:	.byte 0x06
