# What is particular to System V on 32-bit x86.
# targets: sysv32
# header: struct pair { int a, b; }; struct pair make_pair(int), pops_its_pointer(int), keeps_its_pointer(int);
# header: int plain(int), pops_its_argument(int);

misaligned_call:
	pushl $1
	call work  #! stack-alignment
	addl $4, %esp
	ret

aligned_call:
	subl $8, %esp
	pushl $1
	call work
	addl $12, %esp
	ret

vector_in_an_aligned_slot:
	subl $28, %esp
	movaps %xmm0, (%esp)
	addl $28, %esp
	ret

vector_in_a_misaligned_slot:
	subl $32, %esp
	movaps %xmm0, (%esp)  #! stack-alignment
	addl $32, %esp
	ret

arguments_never_removed:
	subl $4, %esp
	pushl $2
	pushl $1
	call work
	addl $4, %esp
	ret  #! stack-balance

one_argument_never_removed:
	subl $8, %esp
	pushl $1
	call plain
	addl $8, %esp
	ret  #! stack-balance

constant_cannot_be_a_result_pointer:  #! not ok
	subl $8, %esp
	pushl $1
	call work
	addl $8, %esp
	ret

no_argument_to_remove:  #! not ok
	subl $12, %esp
	call work
	addl $8, %esp
	ret

unknown_callee_pops_a_result_pointer:
	subl $24, %esp
	leal 8(%esp), %eax
	pushl %eax
	call work
	movl 8(%esp), %eax
	addl $24, %esp
	ret

known_callee_pops_a_result_pointer:
	subl $20, %esp
	leal 8(%esp), %eax
	pushl $1
	pushl %eax
	call make_pair
	addl $24, %esp
	ret

result_pointer_removed_twice:
	subl $20, %esp
	leal 8(%esp), %eax
	pushl $1
	pushl %eax
	call make_pair
	addl $28, %esp
	ret  #! stack-balance

pops_its_pointer:
	movl 4(%esp), %eax
	movl $0, (%eax)
	ret $4

keeps_its_pointer:
	movl 4(%esp), %eax
	movl $0, (%eax)
	ret  #! stack-balance

pops_its_argument:
	movl 4(%esp), %eax
	ret $4  #! stack-balance

table_relative_to_the_got:
	pushl %ebx
	call __x86.get_pc_thunk.bx
	addl $_GLOBAL_OFFSET_TABLE_, %ebx
	movl 8(%esp), %eax
	cmpl $1, %eax
	ja .Ltable_relative_to_the_got_out
	addl .Ltable_relative_to_the_got_table@GOTOFF(%ebx,%eax,4), %ebx
	jmp *%ebx
.Ltable_relative_to_the_got_fault:
	movl $1, %esi  #! callee-saved
.Ltable_relative_to_the_got_out:
	popl %ebx
	ret
	.section .rodata
.Ltable_relative_to_the_got_table:
	.long .Ltable_relative_to_the_got_out@GOTOFF, .Ltable_relative_to_the_got_fault@GOTOFF
	.text

system_call_through_the_vdso:
	pushl %ebx
	movl 8(%esp), %ebx
	movl $6, %eax
	call *%gs:0x10
	popl %ebx
	ret

system_call_changes_ebx:
	movl 4(%esp), %ebx  #! callee-saved
	movl $6, %eax
	int $0x80
	ret

_start:  #! ok or undecided
	popl %ecx
	movl $1, %eax
	xorl %ebx, %ebx
	int $0x80
