"""The tasks of a kernel, found from the calls and tables that create them."""
