"""The reports of `callframe abi`."""
