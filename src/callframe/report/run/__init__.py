"""The reports of `callframe run`."""
