"""One file for each rule: its check, its explanation and its examples. Rules only read."""

from callframe.rules.catalog import RULES
from callframe.rules.judge import check_program
from callframe.rules.model import Rule

__all__ = ["RULES", "Rule", "check_program"]
