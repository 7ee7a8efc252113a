# What is particular to System V x86-64, in AT&T syntax.
# targets: sysv64

uses_rsi_rdi_and_xmm15:
	xorl %esi, %esi
	xorl %edi, %edi
	pxor %xmm15, %xmm15
	vzeroall
	ret

red_zone:
	movq %rdi, -128(%rsp)
	movq -128(%rsp), %rax
	ret

straddles_the_red_zone:
	movups %xmm0, -136(%rsp)  #! below-stack
	movups -136(%rsp), %xmm1
	ret

red_zone_through_the_frame_pointer:
	pushq %rbp
	movq %rsp, %rbp
	movl %edi, -20(%rbp)
	movl -20(%rbp), %eax
	popq %rbp
	ret

locals_without_allocation:
	pushq %rbp
	movq %rsp, %rbp
	movl %edi, -20(%rbp)
	call work  #! below-stack
	addl -20(%rbp), %eax
	popq %rbp
	ret

red_zone_between_calls:
	pushq %rax
	call work
	movq %rax, -8(%rsp)
	movq -8(%rsp), %rdi
	call work
	popq %rcx
	ret

save_in_the_red_zone:
	movq %rbx, -8(%rsp)
	xorl %ebx, %ebx
	movq -8(%rsp), %rbx
	ret

save_in_the_red_zone_under_a_push:
	movq %rbx, -8(%rsp)
	pushq %rdi  #! callee-saved
	popq %rax
	movq -8(%rsp), %rbx
	ret

red_zone_under_a_call_of_a_helper:  #! not ok
	movq %rdi, -8(%rsp)
	call local_nothing
	movq -8(%rsp), %rax
	ret
local_nothing:
	ret

red_zone_buffer_given_to_a_callee:  #! not ok
	subq $8, %rsp
	leaq -64(%rsp), %rdi
	call work
	addq $8, %rsp
	ret

red_zone_buffer_given_to_the_kernel:
	movb %dil, -1(%rsp)
	leaq -1(%rsp), %rsi
	movl $1, %edi
	movl $1, %edx
	movl $1, %eax
	syscall
	ret

restored_after_freeing:
	subq $24, %rsp
	movq %rbx, (%rsp)
	xorl %ebx, %ebx
	addq $24, %rsp
	movq -24(%rsp), %rbx
	ret

restored_after_freeing_a_large_frame:
	subq $200, %rsp
	movq %rbx, (%rsp)
	xorl %ebx, %ebx
	addq $200, %rsp
	movq -200(%rsp), %rbx  #! below-stack
	ret

padding_push:
	pushq %rcx
	call work
	popq %rcx
	pushq %rdx
	call work
	popq %rdx
	ret

padding_push_of_a_lost_value:
	pushq %rax
	call work
	pushq %r8
	pushq $7
	call work
	addq $24, %rsp
	ret

odd_number_of_stack_arguments:
	pushq %rbx
	pushq $7
	call work  #! stack-alignment
	addq $8, %rsp
	popq %rbx
	ret

misaligned_on_one_path:
	pushq %rbp
	movq %rsp, %rbp
	testl %edi, %edi
	jz .Lmisaligned_on_one_path_call
	pushq %rdi
.Lmisaligned_on_one_path_call:
	call work  #! stack-alignment
	leave
	ret

pushes_round_a_call:
	pushq %rdi
	call work
	popq %rdi
	addq %rdi, %rax
	ret

rsi_lost_to_a_call:
	pushq %rax
	call work
	addq %rsi, %rax  #! stale-register
	popq %rcx
	ret

xmm8_lost_to_a_call:
	pushq %rax
	movaps %xmm0, %xmm8
	call work
	mulsd %xmm8, %xmm0  #! stale-register
	popq %rcx
	ret

second_result_registers:
	pushq %rax
	call work
	addq %rdx, %rax
	addsd %xmm1, %xmm0
	popq %rcx
	ret

lost_value_goes_to_a_helper:
	pushq %rax
	call work
	call local_load  #! stale-register
	popq %rcx
	ret
local_load:
	movq (%rdi), %rax
	ret

rcx_lost_to_syscall:  #! not ok
	movl $4, %ecx
.Lrcx_lost_to_syscall_next:
	movl $24, %eax
	syscall
	decl %ecx
	jnz .Lrcx_lost_to_syscall_next
	ret

saved_in_r11_across_syscall:  #! not ok
	movq %rbx, %r11
	movl $24, %eax
	movl $1, %ebx
	syscall
	movq %r11, %rbx
	ret

others_survive_syscall:
	movq %rbx, %r8
	movl $24, %eax
	movl $1, %ebx
	syscall
	movq %r8, %rbx
	ret

overwrites_its_stack_argument:
	movq %rdi, 8(%rsp)
	jmp work

alloca:
	pushq %rbp
	movq %rsp, %rbp
	pushq %rbx
	pushq %rax
	leaq 15(%rdi), %rax
	andq $-16, %rax
	subq %rax, %rsp
	movq %rsp, %rbx
	movq %rbx, %rdi
	call work
	movq -8(%rbp), %rbx
	leave
	ret

alloca_of_words:  #! not ok
	pushq %rbp
	movq %rsp, %rbp
	shlq $3, %rdi
	subq %rdi, %rsp
	call work
	leave
	ret

alloca_by_shifts:
	pushq %rbp
	movq %rsp, %rbp
	addq $15, %rdi
	shrq $4, %rdi
	shlq $4, %rdi
	subq %rdi, %rsp
	call work
	leave
	ret

alloca_by_division:
	pushq %rbp
	movq %rsp, %rbp
	leaq 15(%rdi), %rax
	movl $16, %ecx
	xorl %edx, %edx
	divq %rcx
	imulq $16, %rax, %rax
	subq %rax, %rsp
	call work
	leave
	ret

alloca_then_pop:  #! not ok
	pushq %rbp
	movq %rsp, %rbp
	andq $-16, %rdi
	subq %rdi, %rsp
	call work
	popq %rbp
	ret

alloca_freed_by_its_size:
	pushq %rbx
	leaq 15(%rdi), %rbx
	andq $-16, %rbx
	subq %rbx, %rsp
	call work
	addq %rbx, %rsp
	popq %rbx
	ret

alloca_freed_by_another_size:  #! not ok
	pushq %rbx
	leaq 15(%rdi), %rbx
	andq $-16, %rbx
	subq %rbx, %rsp
	call work
	addq $16, %rbx
	addq %rbx, %rsp
	popq %rbx
	ret

alloca_in_a_loop:
	pushq %rbp
	movq %rsp, %rbp
.Lalloca_in_a_loop_next:
	subq $32, %rsp
	movq %rsp, %rdi
	call work
	testl %eax, %eax
	jnz .Lalloca_in_a_loop_next
	leave
	ret

realigned_with_a_copy_of_the_return_address:
	leaq 8(%rsp), %r10
	andq $-32, %rsp
	pushq -8(%r10)
	pushq %rbp
	movq %rsp, %rbp
	pushq %r10
	subq $40, %rsp
	vmovaps %ymm0, -48(%rbp)
	call work
	movq -8(%rbp), %r10
	leave
	leaq -8(%r10), %rsp
	ret

cold_part:
	pushq %rbx
	testl %edi, %edi
	js .Lcold_part_cold
.Lcold_part_back:
	popq %rbx
	ret
	.section .text.unlikely, "ax"
.Lcold_part_cold:
	movl %edi, %ebx
	call work
	jmp .Lcold_part_back
	.text

cold_part_forgets_the_frame:
	pushq %rbx
	testl %edi, %edi
	js .Lcold_part_forgets_the_frame_cold
	popq %rbx
	ret
	.section .text.unlikely, "ax"
.Lcold_part_forgets_the_frame_cold:
	xorl %eax, %eax
	ret  #! stack-balance
	.text

absolute_table:
	cmpl $1, %edi
	ja .Labsolute_table_out
	movl %edi, %edi
	jmp *.Labsolute_table_table(,%rdi,8)
.Labsolute_table_fault:
	movl $1, %r12d  #! callee-saved
.Labsolute_table_out:
	ret
	.section .rodata
.Labsolute_table_table:
	.quad .Labsolute_table_out, .Labsolute_table_fault
	.text

thread_local:
	pushq %rax
	.byte 0x66
	leaq counter@tlsgd(%rip), %rdi
	.word 0x6666
	rex64
	call __tls_get_addr@PLT
	movl (%rax), %eax
	popq %rcx
	ret

thread_local_descriptor:
	pushq %rax
	leaq counter@tlsdesc(%rip), %rax
	call *counter@tlscall(%rax)
	addl %edi, %fs:(%rax)
	popq %rcx
	ret

counted_by_mcount:
	pushq %rbp
	movq %rsp, %rbp
	call mcount
	movq (%rdi), %rax
	popq %rbp
	ret

calls_through_the_got:
	call *work@GOTPCREL(%rip)  #! stack-alignment
	ret

stack_protector:
	subq $24, %rsp
	movq %fs:40, %rax
	movq %rax, 8(%rsp)
	call work
	movq 8(%rsp), %rdx
	subq %fs:40, %rdx
	jne .Lstack_protector_smashed
	addq $24, %rsp
	ret
.Lstack_protector_smashed:
	call __stack_chk_fail@PLT

calls_a_weak_leaf:  #! not ok
	pushq %rax
	movl $1, %r8d
	call local_replaceable
	addl %r8d, %eax
	popq %rcx
	ret
	.weak local_replaceable
local_replaceable:
	xorl %eax, %eax
	ret

_start:  #! ok or undecided
	xorl %ebp, %ebp
	popq %rdi
	movq %rsp, %rsi
	andq $-16, %rsp
	call work
	movl %eax, %edi
	movl $60, %eax
	syscall

exits_by_syscall:
	movl %edi, %ebx
	movl $231, %eax
	syscall
after_the_exit:
	ret

returns_from_a_signal:  #! ok or undecided
	movq $15, %rax
	syscall

like_vfork:  #! ok or undecided
	popq %rdi
	movl $58, %eax
	syscall
	pushq %rdi
	ret
