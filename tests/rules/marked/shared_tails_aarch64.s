# A signed return address that is handed on, interleaved saves, and the thread pointer.
# targets: aapcs64

signs_before_its_unwind_entry:
	paciasp
	.cfi_startproc
	autiasp
	ret
	.cfi_endproc

tail_authenticates:
	paciasp
	cbz x0, local_on_the_way
	b local_authenticates

tail_has_another_key:
	pacibsp
	b local_authenticates  #! return-address

tail_gets_no_signature:
	b local_on_the_way  #! return-address

tail_forgets_on_one_path:
	paciasp  #! return-address
	b local_forgets

tail_signs_again:
	paciasp  #! return-address
	b local_signs

tail_is_out_of_sight:
	paciasp  #! return-address
	b elsewhere

	.type local_on_the_way, %function
local_on_the_way:
	mov x0, #1
	b local_authenticates

	.type local_authenticates, %function
local_authenticates:
	autiasp
	ret

	.type local_forgets, %function
local_forgets:
	cbz x0, 1f
	autiasp
1:	ret

	.type local_signs, %function
local_signs:
	paciasp
	retaa

interleaved_pair:  #! ok or undecided
	sub sp, sp, #16
	st2 {v8.2s, v9.2s}, [sp]
	movi v8.2d, #0
	ld2 {v8.2s, v9.2s}, [sp]
	add sp, sp, #16
	ret

interleaved_four:  #! ok or undecided
	sub sp, sp, #64
	st4 {v8.16b - v11.16b}, [sp]
	movi v10.2d, #0
	ld4 {v8.16b - v11.16b}, [sp], #64
	ret

interleaved_with_other_elements:  #! not ok
	sub sp, sp, #32
	st3 {v8.2s - v10.2s}, [sp]
	ld3 {v8.4h - v10.4h}, [sp]
	add sp, sp, #32
	ret

interleaved_and_loaded_whole:  #! not ok
	sub sp, sp, #16
	st2 {v8.2s, v9.2s}, [sp]
	ldp d8, d9, [sp], #16
	ret

gathers_with_no_save:
	ld2 {v7.2s, v8.2s}, [x0]  #! callee-saved
	ret

sets_the_thread_pointer:
	msr tpidr_el0, x0  #! reserved-register
	ret

reads_the_thread_pointer:
	mrs x0, tpidr_el0
	ret
