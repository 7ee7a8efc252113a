"""A local page to type code in, and the server behind it."""
