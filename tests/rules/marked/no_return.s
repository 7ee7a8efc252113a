# A callee that the user names as never returning.
# targets: sysv64
# no-return: give_up

gives_up:
	testl %edi, %edi
	jnz .Lgives_up_fine
	pushq %rax
	call give_up
.Lgives_up_fine:
	ret

carries_on:
	testl %edi, %edi
	jnz .Lcarries_on_fine
	pushq %rax
	call carry_on
.Lcarries_on_fine:
	ret  #! stack-balance
