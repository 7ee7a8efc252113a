"""The emulated program: its registers, memory, code and calls under way."""
