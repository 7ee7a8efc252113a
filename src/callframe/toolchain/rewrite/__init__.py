"""The passes that rewrite what people and compilers write, for any CPU, to what the assembler takes."""
