"""The reports of `callframe explain`."""
