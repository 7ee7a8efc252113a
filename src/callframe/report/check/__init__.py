"""The reports of `callframe check`."""
