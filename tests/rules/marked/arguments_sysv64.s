# The rules that need a prototype, on System V x86-64.
# targets: sysv64
# header: long reads_rcx(long *), reads_rdi(long *), writes_above(long), zeroes_rcx(long), takes_a_double(double);
# header: typedef long seven(long, long, long, long, long, long, long); seven forgets_its_push, counts_its_push;
# header: typedef char pick(char *, int); pick wide_index, extended_index, zero_extended_index, index_in_lea, copied_index;
# header: void wide_count(char *, unsigned), narrow_count(char *, unsigned);
# header: int printf(const char *, ...), puts(const char *), forwards(const char *, ...);

reads_rcx:
	movq (%rcx), %rax  #! argument-access
	ret

reads_rdi:
	movq (%rdi), %rax
	ret

zeroes_rcx:
	xorl %ecx, %ecx
	pushq %rax
	leaq (%rdi,%rcx), %rax
	popq %rdx
	ret

takes_a_double:
	leaq 1(%rdi), %rax  #! argument-access
	ret

writes_above:
	movq %rdi, 8(%rsp)  #! argument-access
	movq 8(%rsp), %rax
	ret

forgets_its_push:  #! not ok
	pushq %rbx
	movq 8(%rsp), %rax
	addq $1, %rax
	popq %rbx
	ret

counts_its_push:
	pushq %rbx
	movq 16(%rsp), %rax
	popq %rbx
	ret

wide_index:
	movb (%rdi,%rsi), %al  #! argument-width
	ret

copied_index:
	movq %rsi, %rcx
	addq %rcx, %rdi
	movb (%rdi), %al  #! argument-width
	ret

extended_index:
	movslq %esi, %rsi
	movb (%rdi,%rsi), %al
	ret

zero_extended_index:
	movl %esi, %esi
	movb (%rdi,%rsi), %al
	ret

index_in_lea:
	leal (%rsi,%rsi,2), %eax
	movb (%rdi,%rax), %al
	ret

wide_count:
	movq %rsi, %rcx
	xorl %eax, %eax
	rep stosb  #! argument-width
	ret

narrow_count:
	movl %esi, %ecx
	xorl %eax, %eax
	rep stosb
	ret

al_not_set:
	pushq %rbx
	call printf  #! variadic-call
	popq %rbx
	ret

al_set:
	pushq %rbx
	movb $1, %al
	call printf
	popq %rbx
	ret

al_lost_to_a_call:
	pushq %rbx
	xorl %eax, %eax
	movq %rdi, %rbx
	call puts
	movq %rbx, %rdi
	call printf  #! variadic-call
	popq %rbx
	ret

al_too_large:
	movl $9, %eax
	jmp printf  #! variadic-call

forwards:
	jmp printf
