"""Mutants of each kind of fault in the rest of the convention, with their correct twins."""
