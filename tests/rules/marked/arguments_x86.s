# The rules that need a prototype, on 32-bit x86.
# targets: sysv32
# header: int reads_a_second(int), reads_the_first(int), reads_ecx(int *), reads_both_halves(long long);

reads_a_second:
	movl 8(%esp), %eax  #! argument-access
	ret

reads_the_first:
	pushl %ebx
	movl 8(%esp), %eax
	popl %ebx
	ret

reads_ecx:
	movl (%ecx), %eax  #! argument-access
	ret

reads_both_halves:
	movl 4(%esp), %eax
	addl 8(%esp), %eax
	ret
