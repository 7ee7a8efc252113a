"""Abstract values and states, what instructions do to them, and the facts that result."""
