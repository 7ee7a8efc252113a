"""Runs code on what is constant in it, across calls: for the arguments that create tasks, and the like."""
