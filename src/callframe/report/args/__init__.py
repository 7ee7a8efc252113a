"""The reports of `callframe args`."""
