"""A frame as rows, cells and words, for every command that draws one."""
