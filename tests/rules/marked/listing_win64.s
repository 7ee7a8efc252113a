# A pasted listing: no label is declared global, and none is expected to have an unwind entry.
# targets: win64
# listing: yes

calls:
	sub rsp, 40
	call work
	add rsp, 40
	ret

calls_the_next:
	sub rsp, 40
	call is_called
	add rsp, 40
	ret
is_called:
	mov rdi, rcx  #! callee-saved
	ret
