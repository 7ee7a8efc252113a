# Code whose callers promise more alignment than the convention gives.
# targets: sysv64
# entry-alignment: 32

relies_on_32:
	subq $56, %rsp
	vmovaps %ymm0, (%rsp)
	addq $56, %rsp
	ret

off_by_16:
	subq $40, %rsp
	vmovaps %ymm0, (%rsp)  #! stack-alignment
	addq $40, %rsp
	ret

relies_on_64:
	subq $120, %rsp
	vmovaps %zmm0, (%rsp)  #! stack-alignment warning
	addq $120, %rsp
	ret
