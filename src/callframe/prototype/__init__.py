"""C prototypes, from text, headers and debug information, as signatures under one convention."""

from importlib import import_module
from typing import TYPE_CHECKING

from callframe.prototype.lookup import attributes_mentioned, prototypes_for, signatures_for

__all__ = ["attributes_mentioned", "parse_prototypes", "parse_signatures", "prototypes_for", "signatures_for"]

if TYPE_CHECKING:
    from callframe.prototype.text import parse_prototypes, parse_signatures
else:

    def __getattr__(name):
        # These load libclang, which a check of plain assembly must not wait for.
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module("callframe.prototype.text"), name)
