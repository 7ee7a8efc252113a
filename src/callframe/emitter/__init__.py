"""From what a function needs to its prologue and epilogue."""
