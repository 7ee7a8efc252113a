"""The reports of `callframe grade`."""
