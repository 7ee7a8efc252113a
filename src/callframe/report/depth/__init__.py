"""The reports of `callframe depth`."""
