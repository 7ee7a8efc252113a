# What is particular to Microsoft x64.
# targets: win64
# ignore: vzeroupper unwind-missing
	.intel_syntax noprefix

copies_with_rsi_and_rdi:
	mov rdi, rcx  #! callee-saved
	mov rsi, rdx  #! callee-saved
	mov rcx, r8
	rep movsb
	ret

string_instruction_moves_rsi:
	lodsb  #! callee-saved
	ret

xmm5_is_volatile:
	pxor xmm5, xmm5
	vpxord zmm16, zmm16, zmm16
	ret

xmm6_changed:
	pxor xmm6, xmm6  #! callee-saved
	ret

ymm15_changed:
	vpaddd ymm15, ymm0, ymm1  #! callee-saved
	vzeroupper
	ret

zmm7_changed_under_a_mask:
	vmovdqu32 zmm7 {k1}, [rcx]  #! callee-saved
	ret

only_the_upper_half_changed:
	vinsertf128 ymm6, ymm6, xmm0, 1
	vzeroupper
	ret

high_quadword_changed:
	movhps xmm8, [rcx]  #! callee-saved
	ret

gather_clears_its_mask:
	vpgatherdd ymm0, [rcx+ymm1*4], ymm7  #! callee-saved
	ret

vzeroall_clears_them:  #! not ok
	vzeroall
	ret

xmm6_saved_as_a_double:
	sub rsp, 24
	movsd [rsp], xmm6
	xorps xmm6, xmm6  #! callee-saved
	movsd xmm6, [rsp]
	add rsp, 24
	ret

xmm6_saved_by_halves:
	sub rsp, 24
	movlps [rsp], xmm6
	movhps [rsp+8], xmm6
	xorps xmm6, xmm6
	movups xmm6, [rsp]
	add rsp, 24
	ret

xmm6_saved_as_ymm:
	sub rsp, 40
	vmovups [rsp], ymm6
	vpxor ymm6, ymm6, ymm6
	vmovups ymm6, [rsp]
	add rsp, 40
	ret

xmm6_saved_in_xmm16:
	vmovdqa64 xmm16, xmm6
	vpxor xmm6, xmm6, xmm6
	vmovdqa64 xmm6, xmm16
	ret

xmm6_saved_in_an_upper_half:  #! ok or undecided
	vinsertf128 ymm0, ymm0, xmm6, 1
	vpxor xmm6, xmm6, xmm6
	vextractf128 xmm6, ymm0, 1
	ret

upper_half_cleared_before_the_restore:  #! not ok
	vinsertf128 ymm0, ymm0, xmm6, 1
	vzeroupper
	vextractf128 xmm6, ymm0, 1
	ret

xmm6_restored_under_a_mask:  #! not ok
	sub rsp, 24
	movaps [rsp], xmm6
	xorps xmm6, xmm6
	vmovdqa32 xmm6 {k1}, [rsp]
	add rsp, 24
	ret

xmm6_saved_under_a_mask:  #! not ok
	sub rsp, 24
	vmovdqa32 [rsp] {k1}, xmm6
	xorps xmm6, xmm6
	movaps xmm6, [rsp]
	add rsp, 24
	ret

vector_saves_overlap:  #! not ok
	sub rsp, 40
	movups [rsp], xmm6
	movups [rsp+8], xmm7
	xorps xmm6, xmm6
	movups xmm6, [rsp]
	movups xmm7, [rsp+8]
	add rsp, 40
	ret

vectors_saved_by_fxsave:  #! ok or undecided
	sub rsp, 520
	fxsave [rsp]
	xorps xmm6, xmm6
	fxrstor [rsp]
	add rsp, 520
	ret

saves_in_its_homes:
	mov [rsp+8], rbx
	mov [rsp+16], rsi
	movaps [rsp+24], xmm6
	sub rsp, 40
	xor ebx, ebx
	xor esi, esi
	xorps xmm6, xmm6
	call work
	add rsp, 40
	mov rbx, [rsp+8]
	mov rsi, [rsp+16]
	movaps xmm6, [rsp+24]
	ret

no_red_zone:
	mov [rsp-8], rcx  #! below-stack
	mov rax, [rsp-8]
	ret

restored_after_freeing:
	sub rsp, 24
	movaps [rsp], xmm6
	xorps xmm6, xmm6
	add rsp, 24
	movaps xmm6, [rsp-24]  #! below-stack
	ret

no_shadow_space:
	sub rsp, 8
	call work  #! shadow-space
	add rsp, 8
	ret

too_little_shadow_space:
	sub rsp, 24
	call work  #! shadow-space
	add rsp, 24
	ret

local_in_the_shadow_space:
	sub rsp, 40
	mov [rsp+24], rcx
	call work  #! shadow-space
	add rax, [rsp+24]
	add rsp, 40
	ret

local_above_the_shadow_space:
	sub rsp, 40
	mov [rsp+32], rcx
	call work
	add rax, [rsp+32]
	add rsp, 40
	ret

scratch_in_the_shadow_space:
	sub rsp, 40
	mov [rsp], rcx
	mov rdx, [rsp]
	call work
	mov [rsp], rax
	mov rax, [rsp]
	add rsp, 40
	ret

pushed_after_the_allocation:
	sub rsp, 32
	push rbx
	mov rbx, rcx
	call work  #! shadow-space
	pop rbx
	add rsp, 32
	ret

buffer_in_the_shadow_space:  #! not ok
	sub rsp, 40
	lea rcx, [rsp+8]
	call work
	mov eax, [rsp+8]
	add rsp, 40
	ret

helper_needs_no_shadow_space:
	push rbx
	call local_leaf
	pop rbx
	ret
local_leaf:
	mov ebx, 1
	ret

helper_uses_its_homes:  #! not ok
	push rbx
	call local_homing
	pop rbx
	ret
local_homing:
	mov [rsp+8], rcx
	mov rax, [rsp+8]
	ret

imported_without_shadow_space:
	push rbp
	mov rbp, rsp
	call qword ptr [rip+__imp_Sleep]  #! shadow-space
	pop rbp
	ret

imported_exit:
	sub rsp, 40
	mov ebx, 1
	call qword ptr [rip+__imp_ExitProcess]

rdx_is_no_result:
	sub rsp, 40
	call work
	add rax, rdx  #! stale-register
	add rsp, 40
	ret

rsi_and_xmm6_survive_a_call:
	push rsi
	sub rsp, 48
	movaps [rsp+32], xmm6
	mov rsi, rcx
	movaps xmm6, xmm1
	call work
	addsd xmm0, xmm6
	add rax, rsi
	movaps xmm6, [rsp+32]
	add rsp, 48
	pop rsi
	ret

off_16_in_the_body:
	sub rsp, 40
	call work
	push rax  #! stack-alignment warning
	mov eax, 1
	pop rax
	call work
	add rsp, 40
	ret

just_under_a_page:
	sub rsp, 4072
	call work
	add rsp, 4072
	ret

two_pages_unprobed:
	sub rsp, 8200  #! stack-probe
	call work
	add rsp, 8200
	ret

two_steps_unprobed:  #! not ok
	sub rsp, 3000
	sub rsp, 3008
	call work
	add rsp, 6008
	ret

probed_by_chkstk:
	mov eax, 8200
	call __chkstk
	sub rsp, rax
	mov rcx, [rcx]
	call work
	add rsp, 8200
	ret

probed_by_chkstk_ms:
	mov eax, 8200
	mov r10, rcx
	call ___chkstk_ms
	sub rsp, rax
	mov rcx, [r10]
	call work
	add rsp, 8200
	ret

r10_lost_to_chkstk:
	mov eax, 8200
	mov r10, rcx
	call __chkstk
	sub rsp, rax
	mov rcx, [r10]  #! stale-register
	call work
	add rsp, 8200
	ret

probed_too_little:
	mov eax, 4096
	call __chkstk
	sub rsp, 16392  #! stack-probe
	call work
	add rsp, 16392
	ret

probed_too_late:
	sub rsp, 16392  #! stack-probe
	mov eax, 16392
	call __chkstk
	call work
	add rsp, 16392
	ret

chkstk_does_not_allocate:  #! not ok
	mov eax, 8200
	call __chkstk
	add rsp, 8200
	ret

old_chkstk_allocates:
	mov eax, 8200
	call ___chkstk
	call work
	add rsp, 8200
	ret

probed_by_touches:
	test [rsp-4096], eax
	test [rsp-8192], eax
	sub rsp, 8200
	call work
	add rsp, 8200
	ret

touches_in_the_wrong_order:  #! not ok
	test [rsp-8192], eax
	test [rsp-4096], eax
	sub rsp, 8200
	call work
	add rsp, 8200
	ret

prefetch_is_no_touch:
	prefetcht0 [rsp-4096]
	lea rax, [rsp-8192]
	sub rsp, 8200  #! stack-probe
	call work
	add rsp, 8200
	ret

probed_by_a_loop:
	lea r11, [rsp-32768]
.Lprobed_by_a_loop_page:
	sub rsp, 4096
	or qword ptr [rsp], 0
	cmp rsp, r11
	jne .Lprobed_by_a_loop_page
	sub rsp, 40
	call work
	add rsp, 32808
	ret

loop_strides_two_pages:
	lea r11, [rsp-32768]
.Lloop_strides_two_pages_page:
	sub rsp, 8192  #! stack-probe
	or qword ptr [rsp], 0
	cmp rsp, r11
	jne .Lloop_strides_two_pages_page
	sub rsp, 40
	call work
	add rsp, 32808
	ret

probed_by_a_counted_loop:
	mov rax, rsp
	mov r10d, 8
.Lprobed_by_a_counted_loop_page:
	sub rax, 4096
	test [rax], eax
	dec r10d
	jnz .Lprobed_by_a_counted_loop_page
	sub rsp, 32776
	call work
	add rsp, 32776
	ret

counted_loop_stops_short:  #! not ok
	mov rax, rsp
	mov r10d, 2
.Lcounted_loop_stops_short_page:
	sub rax, 4096
	test [rax], eax
	dec r10d
	jnz .Lcounted_loop_stops_short_page
	sub rsp, 32776
	call work
	add rsp, 32776
	ret

alloca_unprobed:
	push rbp
	mov rbp, rsp
	and rcx, -16
	sub rsp, rcx  #! stack-probe
	sub rsp, 32
	call work
	leave
	ret

alloca_probed:
	push rbp
	mov rbp, rsp
	lea rax, [rcx+15]
	and rax, -16
	call __chkstk
	sub rsp, rax
	sub rsp, 32
	call work
	leave
	ret

alloca_probed_for_another_size:  #! not ok
	push rbp
	mov rbp, rsp
	mov rax, rdx
	call __chkstk
	and rcx, -16
	sub rsp, rcx
	sub rsp, 32
	call work
	leave
	ret

cookie_check_keeps_the_result:
	sub rsp, 56
	mov rax, [rip+__security_cookie]
	xor rax, rsp
	mov [rsp+40], rax
	call work
	mov rcx, [rsp+40]
	xor rcx, rsp
	call __security_check_cookie
	add eax, 1
	add rsp, 56
	ret

guarded_call:
	sub rsp, 40
	mov rax, rcx
	call qword ptr [rip+__guard_dispatch_icall_fptr]
	add rsp, 40
	ret

guarded_call_without_shadow_space:
	push rax
	mov rax, rcx
	call qword ptr [rip+__guard_dispatch_icall_fptr]  #! shadow-space
	pop rcx
	ret

frame_released_through_r11:
	mov r11, rsp
	mov [r11+8], rbx
	push rdi
	sub rsp, 48
	xor ebx, ebx
	call work
	lea r11, [rsp+48]
	mov rbx, [r11+16]
	mov rsp, r11
	pop rdi
	ret

fails_fast:
	test ecx, ecx
	jz .Lfails_fast_fail
	ret
.Lfails_fast_fail:
	mov ebx, 1
	mov ecx, 7
	int 0x29
