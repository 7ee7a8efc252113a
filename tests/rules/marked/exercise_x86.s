# Students' mistakes with labels and registers.
# targets: sysv64 win64 sysv32 win32
# profile: course
# ignore: unwind-missing stack-alignment shadow-space
	.intel_syntax noprefix

jumps_where_it_should_call:
	call forgets_to_return
	call reads_a_saved_register
	jmp reads_a_saved_register  #! control-flow
	inc eax
	ret

forgets_to_return:
	xor eax, eax  #! control-flow

reads_a_saved_register:
	lea eax, [BX+1]  #! unset-register
	ret

has_a_label_that_nothing_reaches:
	push BX
	jmp local_done
local_unused:
	xor ebx, ebx
local_done:
	pop BX
	ret

never_stops:
	call never_stops  #! slip
	ret
