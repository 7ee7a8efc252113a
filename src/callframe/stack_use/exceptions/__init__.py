"""CPUs that stack registers themselves and take handlers from a table of addresses, as Cortex-M does."""
