# The rules that need a prototype, on 32-bit Windows.
# targets: win32
# header: int reads_ecx(int *); int __fastcall is_given_ecx(int *); int __fastcall reads_the_stack(int *);

_reads_ecx:
	movl (%ecx), %eax  #! argument-access
	ret

@is_given_ecx@4:
	movl (%ecx), %eax
	ret

@reads_the_stack@4:
	movl 4(%esp), %eax  #! argument-access
	ret
