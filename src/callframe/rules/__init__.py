"""One file for each rule: its check, its explanation and its examples. Rules only read."""

from callframe.rules.catalog import RULES
from callframe.rules.model import Rule
from callframe.rules.whole_program import check_program

__all__ = ["RULES", "Rule", "check_program"]
