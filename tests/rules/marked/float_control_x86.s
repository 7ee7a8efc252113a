# MXCSR and the x87 control word.
# targets: sysv64 win64 sysv32 win32
# ignore: unwind-missing
	.intel_syntax noprefix

chops_for_good:
	sub SP, 8
	stmxcsr [SP]
	or dword ptr [SP], 0x6000
	ldmxcsr [SP]  #! float-control
	cvtss2si eax, xmm0
	add SP, 8
	ret

chops_for_a_while:
	sub SP, 8
	stmxcsr [SP]
	mov eax, [SP]
	or eax, 0x6000
	mov [SP+4], eax
	ldmxcsr [SP+4]
	cvtss2si eax, xmm0
	ldmxcsr [SP]
	add SP, 8
	ret

restores_the_changed_copy:
	sub SP, 8
	stmxcsr [SP]
	or dword ptr [SP], 0x6000
	ldmxcsr [SP]  #! float-control
	cvtss2si eax, xmm0
	ldmxcsr [SP]
	add SP, 8
	ret

early_exit_skips_the_restore:
	sub SP, 8
	stmxcsr [SP]
	mov dword ptr [SP+4], 0x9fc0
	ldmxcsr [SP+4]  #! float-control
	mulss xmm0, xmm0
	test ecx, ecx
	jz 1f
	ldmxcsr [SP]
1:	add SP, 8
	ret

keeps_new_status_bits_and_old_control_bits:
	sub SP, 8
	stmxcsr [SP]
	mov edx, [SP]
	and byte ptr [SP+1], 0xff
	mov eax, edx
	and ah, 0x9f
	xor ecx, ecx
	cmp eax, edx
	je 1f
	mov [SP], eax
	ldmxcsr [SP]
	mov cl, 1
1:	addss xmm0, xmm0
	test cl, cl
	jz 2f
	stmxcsr [SP]
	mov eax, [SP]
	and ah, 0x9f
	and edx, 0x6000
	or eax, edx
	mov [SP], eax
	ldmxcsr [SP]
2:	add SP, 8
	ret

restores_something_unknown:  #! undecided
	sub SP, 8
	mov dword ptr [SP], 0x7f80
	ldmxcsr [SP]
	addss xmm0, xmm0
	ldmxcsr [CX]
	add SP, 8
	ret

only_sets_the_mode:
	ldmxcsr [CX]
	fldcw [CX+4]
	ret

sets_one_unit_and_works_with_the_other:
	fldcw [CX]
	addss xmm0, xmm0
	ret

truncates_with_x87_for_good:
	sub SP, 8
	fnstcw [SP]
	mov ax, [SP]
	or ah, 0xc
	mov [SP+2], ax
	fldcw [SP+2]  #! float-control
	fld dword ptr [CX]
	fistp dword ptr [CX]
	add SP, 8
	ret

truncates_with_x87_for_a_while:
	sub SP, 8
	fnstcw [SP]
	mov ax, [SP]
	or ah, 0xc
	mov [SP+2], ax
	fldcw [SP+2]
	fld dword ptr [CX]
	fistp dword ptr [CX]
	fldcw [SP]
	add SP, 8
	ret

starts_with_finit:
	fninit  #! float-control warning
	fld dword ptr [CX]
	fistp dword ptr [CX]
	ret
