# The push and pop instructions of Zcmp.
# targets: ilp32 lp64

pushed_and_popped:
	cm.push {ra, s0-s1}, -32
	cm.mvsa01 s0, s1
	call work
	cm.mva01s s0, s1
	cm.popret {ra, s0-s1}, 32

popped_before_a_tail_call:
	cm.push {ra, s0}, -16
	mv s0, a0
	call work
	cm.pop {ra, s0}, 16
	tail work

list_too_short:
	cm.push {ra, s0}, -16
	cm.mvsa01 s0, s1  #! callee-saved
	cm.popretz {ra, s0}, 16

lists_differ:  #! not ok
	cm.push {ra, s0-s1}, -32
	call work
	cm.popret {ra, s0}, 32

sizes_differ:  #! not ok
	cm.push {ra}, -32
	call work
	cm.popret {ra}, 16
