"""Every rule, in the order in which they are listed and run."""

from collections.abc import Mapping

from callframe.rules import (
    argument_access,
    argument_width,
    below_stack,
    callee_saved,
    direction_flag,
    missed_tail_call,
    mmx_state,
    needless_save,
    reserved_register,
    return_address,
    shadow_space,
    stack_alignment,
    stack_balance,
    stack_clash,
    stack_probe,
    stale_register,
    unwind_info,
    unwind_missing,
    variadic_call,
)
from callframe.rules.shared.model import Rule

RULES: Mapping[str, Rule] = {
    module.RULE.name: module.RULE
    for module in (
        callee_saved,
        return_address,
        stack_balance,
        stack_alignment,
        below_stack,
        shadow_space,
        stale_register,
        stack_probe,
        direction_flag,
        reserved_register,
        mmx_state,
        unwind_info,
        unwind_missing,
        argument_access,
        argument_width,
        variadic_call,
        stack_clash,
        needless_save,
        missed_tail_call,
    )
}
