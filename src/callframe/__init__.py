"""Stack frames and calling conventions on RISC-V, x86-64 and 32-bit x86."""
