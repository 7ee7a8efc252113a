"""Abstract interpretation of machine code. `facts.py` says what it yields and how to ask for it."""

from callframe.analysis.whole import Analysis

__all__ = ["Analysis"]
