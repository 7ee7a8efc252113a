# One path loses rbx. The other falls into a chained entry, where release 0.1.0 lost it.
.Lstart:
	sub $40, %rsp
	test %ecx, %ecx
	jnz 1f
	mov $1, %ebx
	add $40, %rsp
	ret
1:	mov %ecx, %eax
.Lchained:
	inc %eax
	add $40, %rsp
	ret
.Lend:
	.section .xdata, "dr"
.Lprimary_info:
	.byte 1, 4, 1, 0, 4, 0x42, 0, 0
.Lchained_info:
	.byte 0x21, 0, 0, 0
	.rva .Lstart, .Lchained, .Lprimary_info
	.section .pdata, "dr"
	.rva .Lstart, .Lchained, .Lprimary_info
	.rva .Lchained, .Lend, .Lchained_info
	.data
	.quad .Lstart
