# What Windows on ARM64 does in its own way.
# targets: win-arm64

borrows_x18:
	mov x18, x0  #! reserved-register
	ret

reads_the_thread_block:
	ldr x0, [x18, #88]
	ret

unprobed:
	sub sp, sp, #2, lsl #12  #! stack-probe
	str xzr, [sp]
	add sp, sp, #2, lsl #12
	ret

probed:
	.seh_proc probed
	stp x29, x30, [sp, #-16]!
	.seh_save_fplr_x 16
	mov x29, sp
	.seh_set_fp
	.seh_endprologue
	mov x15, #512
	bl __chkstk
	sub sp, sp, x15, lsl #4
	str xzr, [sp]
	.seh_startepilogue
	mov sp, x29
	.seh_set_fp
	ldp x29, x30, [sp], #16
	.seh_save_fplr_x 16
	.seh_endepilogue
	ret
	.seh_endproc

calls_without_an_entry:
	stp x29, x30, [sp, #-16]!
	bl work  #! unwind-missing warning
	ldp x29, x30, [sp], #16
	ret

describes_another_size:
	.seh_proc describes_another_size
	stp x29, x30, [sp, #-32]!  #! unwind-info
	.seh_save_fplr_x 16
	.seh_endprologue
	bl work
	.seh_startepilogue
	ldp x29, x30, [sp], #32
	.seh_save_fplr_x 32
	.seh_endepilogue
	ret
	.seh_endproc

prints_from_a_float_register:
	adrp x0, .Lformat
	add x0, x0, :lo12:.Lformat
	fmov d0, #1.0
	b printf  #! variadic-call

prints_from_an_integer_register:
	adrp x0, .Lformat
	add x0, x0, :lo12:.Lformat
	fmov d0, #1.0
	fmov x1, d0
	b printf

	.section .rdata, "dr"
.Lformat:
	.asciz "%f"
