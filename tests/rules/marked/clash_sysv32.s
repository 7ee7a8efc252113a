# Stack-clash protection on 32-bit x86.
# targets: sysv32
# select: stack-clash

unprobed:
	subl $8204, %esp  #! stack-clash
	call work
	addl $8204, %esp
	ret

loop_to_a_limit:
	leal -65536(%esp), %eax
.Lloop_to_a_limit_page:
	subl $4096, %esp
	orl $0, (%esp)
	cmpl %eax, %esp
	jne .Lloop_to_a_limit_page
	subl $12, %esp
	call work
	addl $65548, %esp
	ret
