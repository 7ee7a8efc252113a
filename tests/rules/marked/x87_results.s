# Results on the x87 stack.
# targets: sysv64 sysv32
# ignore: stack-alignment
# header: long double gives_one(void), forgets_its_result(void), has_no_result(void), measure(void), passes_one_on(void);
# header: int leaves_one_over(void); void ignores_a_result(void), pops_what_it_ignores(void);
	.intel_syntax noprefix

gives_one:
	fld1
	ret

forgets_its_result:
	fld1
	fstp st(0)
	ret  #! x87-stack

has_no_result:
	xor eax, eax
	ret  #! x87-stack

leaves_one_over:
	fld1
	xor eax, eax
	ret  #! x87-stack

passes_one_on:
	jmp measure

ignores_a_result:
	call measure
	ret  #! x87-stack

pops_what_it_ignores:
	call measure
	fstp st(0)
	ret
