# The x87 stack.
# targets: sysv64 win64 sysv32 win32
# ignore: unwind-missing stack-alignment shadow-space
	.intel_syntax noprefix

full_at_a_call:
	fld1
	call work  #! x87-stack
	ret

emptied_before_a_call:
	fld1
	fstp st(0)
	call work
	ret

leaves_three:
	fld1
	fld1
	fldz
	ret  #! x87-stack

pops_once_too_often:
	fld1
	fstp st(0)
	fstp st(0)  #! x87-stack
	ret

grows_in_a_loop:
1:	fld1  #! x87-stack
	dec ecx
	jnz 1b
	fstp st(0)
	ret

one_path_forgets_to_pop:
	fld1
	test ecx, ecx
	jz 1f
	fstp st(0)
1:	fldz  #! x87-stack
	fstp st(0)
	ret

overflows:
	.rept 8
	fld1
	.endr
	fldz  #! x87-stack
	fninit
	ret

frees_and_turns:
	fld1
	fldz
	ffree st(0)
	fincstp
	ffreep st(0)
	ret

passes_a_value_to_its_helper:
	fld1
	call local_doubles
	fstp st(0)
	ret
local_doubles:
	fadd st(0), st(0)
	ret

drops_the_result_of_its_helper:
	call local_gives_one
	call work  #! x87-stack
	ret
local_gives_one:
	fld1
	ret

reduces_an_angle_that_was_refused:
	fld dword ptr [CX]
	fsincos
	fnstsw ax
	test ah, 4
	jz 1f
	fldpi
	fxch
	fprem1
	fstp st(1)
	fsincos
1:	fstp dword ptr [CX]
	fstp dword ptr [CX+4]
	ret
