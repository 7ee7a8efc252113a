"""The uses to which a file may put its platform register, as features of that file."""

from collections.abc import Collection
from dataclasses import replace

from callframe.abi.model import Abi

GLOBAL_POINTER = "global-pointer"
SHADOW_STACK_POINTER = "shadow-stack-pointer"
TEMPORARY = "platform-temporary"
OTHER_USE = "platform-defined"


def with_features(abi: Abi, features: Collection[str]) -> Abi:
    """As a temporary, the register is like any other that a call may change. No call changes the pointer of a
    shadow call stack."""
    register = abi.platform_register
    if register in abi.volatile and register and SHADOW_STACK_POINTER in features:
        volatile = tuple(each for each in abi.volatile if each != register)
        return replace(abi, reserved=(*abi.reserved, register), volatile=volatile)
    if register is None or TEMPORARY not in features:
        return abi
    reserved = tuple(each for each in abi.reserved if each != register)
    return replace(abi, reserved=reserved, volatile=(*abi.volatile, register), platform_register=None)
