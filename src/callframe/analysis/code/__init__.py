"""A program as the analysis reads it: instructions, names, bounds, and who wrote it."""
