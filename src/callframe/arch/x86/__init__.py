"""x86, in 32 and 64 bits."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(__name__, "x86", ("x86-64", "x86"), syntaxes=("att", "intel"))
