"""C prototypes, from text, headers and debug information, as signatures under one convention."""

from callframe.prototype.lookup import prototypes_for, signatures_for
from callframe.prototype.text import parse_prototypes, parse_signatures

__all__ = ["parse_prototypes", "parse_signatures", "prototypes_for", "signatures_for"]
