"""The reports of `callframe show`."""
