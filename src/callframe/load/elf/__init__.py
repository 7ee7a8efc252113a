"""ELF objects, executables and shared libraries."""
