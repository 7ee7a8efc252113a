# Advice, on 32-bit x86.
# targets: sysv32 win32
# select: needless-save missed-tail-call

saves_what_it_never_changes:
	pushl %esi  #! needless-save advice
	movl $1, %eax
	popl %esi
	ret

saves_what_it_changes:
	pushl %ebx
	cpuid
	popl %ebx
	ret

could_jump:
	subl $12, %esp
	call work  #! missed-tail-call advice
	addl $12, %esp
	ret

passes_an_argument:
	subl $8, %esp
	pushl $1
	call work
	addl $12, %esp
	ret
