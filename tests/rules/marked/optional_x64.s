# Advice, on x86-64.
# targets: sysv64 win64
# select: needless-save missed-tail-call
# ignore: unwind-missing

saves_what_it_never_changes:
	pushq %r12  #! needless-save advice
	movl $1, %eax
	popq %r12
	ret

saves_what_it_changes:
	pushq %rbx
	cpuid
	popq %rbx
	ret

could_jump:
	subq $40, %rsp
	call work  #! missed-tail-call advice
	addq $40, %rsp
	ret

passes_an_argument_on_the_stack:
	subq $40, %rsp
	movq $1, (%rsp)
	movq $1, 32(%rsp)
	call work
	addq $40, %rsp
	ret
