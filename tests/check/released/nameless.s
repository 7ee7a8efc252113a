.Lwhole:
	mov $1, %r12
	ret
.Lone_call:
	test %edi, %edi
	jz 1f
	mov $1, %ebx
	ret
1:	push %rax
	call stop@PLT
	pop %rax
	ret
.Ltwo_callees:
	push %rax
	call work@PLT
	test %eax, %eax
	js 1f
	jz 2f
	mov $1, %r13
	pop %rax
	ret
1:	call stop@PLT
	pop %rcx
	ret
2:	call halt@PLT
	pop %rdx
	ret
.Lundecided:
	.cfi_startproc
	mov (%rdi), %rsp
	ret
	.cfi_endproc
	.data
	.quad .Lwhole, .Lone_call, .Ltwo_callees, .Lundecided
