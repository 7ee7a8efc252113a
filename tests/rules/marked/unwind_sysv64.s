# DWARF call frame information on x86-64.
# targets: sysv64

described:
	.cfi_startproc
	pushq %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	movl %edi, %ebx
	call work
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

push_not_described:
	.cfi_startproc
	pushq %rax  #! unwind-info
	call work
	popq %rcx
	ret
	.cfi_endproc

leaf_push_not_described:
	.cfi_startproc
	pushq %rbx  #! unwind-info
	movl (%rdi), %ebx
	addl (%rsi), %ebx
	movl %ebx, %eax
	popq %rbx
	ret
	.cfi_endproc

save_not_described:  #! not ok
	.cfi_startproc
	pushq %rbx
	.cfi_def_cfa_offset 16
	movl %edi, %ebx
	call work
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

padding_push_of_a_preserved_register:
	.cfi_startproc
	pushq %rbx
	.cfi_def_cfa_offset 16
	call work
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

save_at_the_wrong_offset:  #! not ok
	.cfi_startproc
	pushq %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -24
	movl %edi, %ebx
	call work
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

save_of_the_wrong_register:  #! not ok
	.cfi_startproc
	pushq %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	call work
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

state_not_restored_after_an_early_return:  #! not ok
	.cfi_startproc
	pushq %rax
	.cfi_def_cfa_offset 16
	testl %edi, %edi
	jnz .Lstate_not_restored_after_an_early_return_more
	popq %rcx
	.cfi_def_cfa_offset 8
	ret
.Lstate_not_restored_after_an_early_return_more:
	call work
	popq %rcx
	ret
	.cfi_endproc

state_restored_after_an_early_return:
	.cfi_startproc
	pushq %rax
	.cfi_def_cfa_offset 16
	testl %edi, %edi
	jnz .Lstate_restored_after_an_early_return_more
	.cfi_remember_state
	popq %rcx
	.cfi_def_cfa_offset 8
	ret
	.cfi_restore_state
.Lstate_restored_after_an_early_return_more:
	call work
	popq %rcx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

epilogue_not_described:
	.cfi_startproc
	pushq %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	movq %rsp, %rbp
	.cfi_def_cfa_register %rbp
	call work
	popq %rbp
	ret
	.cfi_endproc

realigned_but_described_from_sp:  #! not ok
	.cfi_startproc
	pushq %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	movq %rsp, %rbp
	andq $-32, %rsp
	call work
	leave
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

described_from_a_volatile_register:  #! not ok
	.cfi_startproc
	movq %rsp, %r11
	.cfi_def_cfa_register %r11
	pushq %rax
	call work
	popq %rcx
	.cfi_def_cfa_register %rsp
	ret
	.cfi_endproc

described_by_an_expression:
	.cfi_startproc
	movq %rsp, %rax
	.cfi_def_cfa_register %rax
	subq $64, %rsp
	andq $-64, %rsp
	movq %rax, 8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
	call work
	movq 8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc

expression_names_the_wrong_slot:  #! not ok
	.cfi_startproc
	movq %rsp, %rax
	.cfi_def_cfa_register %rax
	subq $64, %rsp
	andq $-64, %rsp
	movq %rax, 8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8
	call work
	movq 8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc

saved_in_a_register:
	.cfi_startproc
	movq %rbx, %r8
	.cfi_register %rbx, %r8
	cpuid
	movq %r8, %rbx
	.cfi_restore %rbx
	ret
	.cfi_endproc

return_address_misplaced:  #! not ok
	.cfi_startproc
	pushq %rax
	.cfi_def_cfa_offset 16
	.cfi_offset %rip, -16
	call work
	popq %rcx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

landing_pad:
	.cfi_startproc
	.cfi_personality 0x1b, personality
	.cfi_lsda 0x1b, .Llanding_pad_sites
	pushq %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
.Llanding_pad_try:
	call work
.Llanding_pad_done:
	popq %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_def_cfa_offset 16
.Llanding_pad_catch:
	movl %edx, %ebx
	movq %rax, %rdi
	call __cxa_begin_catch
	jmp .Llanding_pad_done
	.cfi_endproc
	.section .gcc_except_table, "a"
.Llanding_pad_sites:
	.byte 0xff, 0xff, 1, 4
	.uleb128 .Llanding_pad_try-landing_pad, .Llanding_pad_done-.Llanding_pad_try, .Llanding_pad_catch-landing_pad, 0
	.text

faulty_pad:
	.cfi_startproc
	.cfi_personality 0x1b, personality
	.cfi_lsda 0x1b, .Lfaulty_pad_sites
	pushq %rax
	.cfi_def_cfa_offset 16
.Lfaulty_pad_try:
	call work
.Lfaulty_pad_done:
	popq %rcx
	.cfi_def_cfa_offset 8
	ret
	.cfi_def_cfa_offset 16
.Lfaulty_pad_catch:
	movl %edx, %ebx  #! callee-saved
	jmp .Lfaulty_pad_done
	.cfi_endproc
	.section .gcc_except_table, "a"
.Lfaulty_pad_sites:
	.byte 0xff, 0xff, 1, 4
	.uleb128 .Lfaulty_pad_try-faulty_pad, .Lfaulty_pad_done-.Lfaulty_pad_try, .Lfaulty_pad_catch-faulty_pad, 0
	.text

no_table:
	pushq %rax
	call work
	popq %rcx
	ret
