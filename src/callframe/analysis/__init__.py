"""Abstract interpretation of machine code. `facts.py` says what it yields and how to ask for it."""

from callframe.analysis.survey.program import Analysis

__all__ = ["Analysis"]
