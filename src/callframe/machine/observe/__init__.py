"""Traces, backtraces and recordings. They watch a run, and change nothing."""
