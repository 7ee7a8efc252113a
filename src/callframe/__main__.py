"""`python -m callframe`."""

from callframe.cli import start

if __name__ == "__main__":
    raise SystemExit(start())
