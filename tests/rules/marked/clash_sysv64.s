# Stack-clash protection as GCC and Clang write it for x86-64.
# targets: sysv64
# select: stack-clash

unprobed:
	subq $8200, %rsp  #! stack-clash
	call work
	addq $8200, %rsp
	ret

unrolled:
	subq $4096, %rsp
	orq $0, (%rsp)
	subq $4096, %rsp
	movq $0, (%rsp)
	subq $8, %rsp
	call work
	addq $8200, %rsp
	ret

loop_to_a_limit:
	movq %rsp, %r11
	subq $65536, %r11
.Lloop_to_a_limit_page:
	subq $4096, %rsp
	movq $0, (%rsp)
	cmpq %r11, %rsp
	jne .Lloop_to_a_limit_page
	subq $8, %rsp
	call work
	addq $65544, %rsp
	ret

loop_touches_nothing:
	leaq -65536(%rsp), %r11
.Lloop_touches_nothing_page:
	subq $4096, %rsp  #! stack-clash
	cmpq %r11, %rsp
	jne .Lloop_touches_nothing_page
	subq $8, %rsp
	call work
	addq $65544, %rsp
	ret

loop_then_wrong_size_freed:
	leaq -65536(%rsp), %r11
.Lloop_then_wrong_size_freed_page:
	subq $4096, %rsp
	orq $0, (%rsp)
	cmpq %r11, %rsp
	jne .Lloop_then_wrong_size_freed_page
	addq $61440, %rsp
	ret  #! stack-balance

alloca_unprobed:
	pushq %rbp
	movq %rsp, %rbp
	andq $-16, %rdi
	subq %rdi, %rsp  #! stack-clash
	call work
	leave
	ret

alloca_as_clang_probes_it:
	pushq %rbp
	movq %rsp, %rbp
	andq $-16, %rdi
	movq %rsp, %rax
	subq %rdi, %rax
.Lalloca_as_clang_probes_it_page:
	cmpq %rsp, %rax
	jge .Lalloca_as_clang_probes_it_done
	xorq $0, (%rsp)
	subq $4096, %rsp
	jmp .Lalloca_as_clang_probes_it_page
.Lalloca_as_clang_probes_it_done:
	movq %rax, %rsp
	call work
	leave
	ret
