"""The reports of `callframe figures`."""
