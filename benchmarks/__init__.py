"""Benchmarks measure the work itself, and leave the user's cache of results alone."""

import os

os.environ["CALLFRAME_NO_CACHE"] = "1"
