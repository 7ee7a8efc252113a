"""Worst-case stack depth: `usage` digests a function, `graph` links them, `routes` finds the deepest paths."""
