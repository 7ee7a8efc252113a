"""One run over one function: its blocks, jumps and calls, to a fixpoint."""
