"""Worst-case stack depth.

`usage` digests the facts of each function, `graph` links the inputs, `matching` applies the user's facts,
`weights` turns all that into numbers, `routes` finds the deepest paths, and `results` makes the report.
"""
