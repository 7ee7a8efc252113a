"""ELF, PE, COFF and archives to one `Program`."""
