# A file that is marked for IBT.
# targets: sysv64 sysv32
	.intel_syntax noprefix
	.hidden only_called_directly

exported_without_a_pad:
	ret  #! landing-pad

exported_with_a_pad:
	ENDBR
	ret

only_called_directly:
	ret

local_in_a_table:
	ret  #! landing-pad

jumps_to_a_case_without_a_pad:
	ENDBR
	and ecx, 1
	lea AX, [.Lcases]
	jmp [AX+CX*WORD_SIZE]
.Lfirst:
	ENDBR
	ret
.Lsecond:
	ret  #! landing-pad

jumps_untracked:
	ENDBR
	and ecx, 1
	lea AX, [.Lothers]
	notrack jmp [AX+CX*WORD_SIZE]
.Lthird:
	ret

	.section .rodata
.Lcases: .dc.a .Lfirst, .Lsecond
.Lothers: .dc.a .Lthird, .Lthird
	.data
	.dc.a local_in_a_table
	.section .note.gnu.property, "a", @note
	.long 4, 16, 5, 0x554e47, 0xc0000002, 4, 1, 0
