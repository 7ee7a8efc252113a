"""The reports of `callframe emit`."""
