"""The first call of a run: where it goes, its arguments and its result."""
