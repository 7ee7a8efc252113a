"""Runs the rules over functions, and turns what they say into verdicts."""
