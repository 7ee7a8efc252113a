# DWARF call frame information on 32-bit x86.
# targets: sysv32 win32

described:
	.cfi_startproc
	subl $8, %esp
	.cfi_adjust_cfa_offset 8
	pushl $1
	.cfi_adjust_cfa_offset 4
	call work
	addl $12, %esp
	.cfi_adjust_cfa_offset -12
	ret
	.cfi_endproc

argument_not_described:
	.cfi_startproc
	subl $8, %esp
	.cfi_adjust_cfa_offset 8
	pushl $1  #! unwind-info
	call work
	addl $12, %esp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
