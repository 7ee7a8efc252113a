"""The rules, applied to a run as it goes."""
