# The convention as it is taught, on x86-64.
# targets: sysv64
# profile: course

misaligned_call_of_a_leaf:
	call local_leaf  #! stack-alignment
	ret
local_leaf:
	movl $1, %eax
	ret

trusts_rdi:
	pushq %rax
	call local_one
	addq %rdi, %rax  #! stale-register
	popq %rcx
	ret
local_one:
	movl $1, %eax
	ret

keeps_it_in_rbx:
	pushq %rbx
	movq %rdi, %rbx
	call local_two
	addq %rbx, %rax
	popq %rbx
	ret
local_two:
	movl $2, %eax
	ret
