# A file that is marked for Zicfilp.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
	.p2align 2

exported_with_a_pad:
	auipc zero, 0
	ret
	.p2align 2

exported_without_a_pad:
	ret  #! landing-pad

	.section .note.gnu.property, "a", @note
	.long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0
