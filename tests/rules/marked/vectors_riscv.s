# RISC-V's vector registers, wide stores, and the caller's frame.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
	.option arch, +v
	.variant_cc vector_work

vector_across_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	vsetivli zero, 4, e32, m1, ta, ma
	vle32.v v9, (s0)
	call work  #! stale-register
	vsetivli zero, 4, e32, m1, ta, ma
	vmv.v.i v8, 1
	vse32.v v9, (s0)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

group_is_loaded_again:
	addi sp, sp, -16
	sd ra, 8(sp)
	vsetivli zero, 4, e32, m1, ta, ma
	vle32.v v9, (s0)
	call work
	vsetivli zero, 8, e32, m2, ta, ma
	vle32.v v8, (s0)
	vs1r.v v9, (s0)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

shape_across_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	vsetivli zero, 4, e32, m1, ta, ma
	call work  #! stale-register
	vle32.v v8, (s0)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

vector_across_a_variant_callee:
	addi sp, sp, -16
	sd ra, 8(sp)
	vl1r.v v1, (s0)
	call vector_work
	vs1r.v v1, (s0)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

vector_store_over_a_save:
	addi sp, sp, -32
	sd s0, 24(sp)
	li t0, 7
	vsetvli zero, t0, e32, m2, ta, ma
	vse32.v v8, (sp)  #! frame-overrun
	ld s0, 24(sp)
	addi sp, sp, 32
	ret

vector_store_within_a_local:
	addi sp, sp, -32
	sd s0, 24(sp)
	vsetivli zero, 6, e32, m2, ta, ma
	vse32.v v8, (sp)
	ld s0, 24(sp)
	addi sp, sp, 32
	ret

memset_over_the_return_address:
	addi sp, sp, -32
	sd ra, 24(sp)
	mv a0, sp
	li a1, 0
	li a2, 25
	call memset  #! frame-overrun
	ld ra, 24(sp)
	addi sp, sp, 32
	ret

memset_within_a_local:
	addi sp, sp, -32
	sd ra, 24(sp)
	mv a0, sp
	li a1, 0
	li a2, 24
	call memset
	ld ra, 24(sp)
	addi sp, sp, 32
	ret

saves_in_the_callers_frame:
	addi sp, sp, -16
	sd s0, 16(sp)  #! callers-frame
	li s0, 1
	ld s0, 16(sp)
	addi sp, sp, 16
	ret

loses_a_local_to_its_helper:
	addi sp, sp, -16
	sd ra, 8(sp)
	sd a0, 0(sp)
	call local_saves_above  #! callers-frame
	ld a0, 0(sp)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_saves_above:
	sd s0, 0(sp)
	li s0, 1
	ld s0, 0(sp)
	ret

frame_with_swapped_signs:
	addi sp, sp, 16  #! callers-frame
	li a0, 0
	addi sp, sp, -16
	ret

skips_an_argument_after_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work  #! stale-register
	li a3, 4
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

strided_store_over_a_save:
	addi sp, sp, -32
	sd s0, 24(sp)
	vsetivli zero, 4, e32, m1, ta, ma
	li t0, 8
	vsse32.v v8, (sp), t0  #! frame-overrun
	ld s0, 24(sp)
	addi sp, sp, 32
	ret

half_of_a_group_is_loaded_again:
	addi sp, sp, -16
	sd ra, 8(sp)
	vsetivli zero, 8, e32, m2, ta, ma
	vle32.v v8, (s0)
	call work  #! stale-register
	vl1r.v v8, (s0)
	vsetivli zero, 8, e32, m2, ta, ma
	vse32.v v8, (s0)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
