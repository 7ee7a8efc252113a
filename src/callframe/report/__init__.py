"""Results as text, JSON and the other formats."""
