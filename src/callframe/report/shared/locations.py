"""Paths as services that annotate a repository want them."""

from __future__ import annotations

import os


def from_here(path: str) -> str:
    """`path` with forward slashes: relative if it lies in the current folder, else absolute."""
    inside = os.path.join(os.getcwd(), "")
    return os.path.abspath(path).removeprefix(inside).replace(os.sep, "/")
