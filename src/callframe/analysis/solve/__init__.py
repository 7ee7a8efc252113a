"""As many runs as a function needs, and its summary for callers, callees first."""
