"""DWARF and Windows unwind tables, translated to one row type."""
