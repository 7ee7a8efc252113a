"""The relations on which each condition code holds."""

from iced_x86 import ConditionCode

from callframe.arch.effects import ABOVE, AGAINST_ZERO, ANY_RELATION, BELOW, EQUAL, GREATER, LESS

RELATIONS = {
    ConditionCode.E: EQUAL,
    ConditionCode.NE: ANY_RELATION ^ EQUAL,
    ConditionCode.B: BELOW,
    ConditionCode.BE: BELOW | EQUAL,
    ConditionCode.A: ABOVE,
    ConditionCode.AE: ABOVE | EQUAL,
    ConditionCode.L: LESS,
    ConditionCode.LE: LESS | EQUAL,
    ConditionCode.G: GREATER,
    ConditionCode.GE: GREATER | EQUAL,
    ConditionCode.S: LESS | AGAINST_ZERO,
    ConditionCode.NS: GREATER | EQUAL | AGAINST_ZERO,
}
