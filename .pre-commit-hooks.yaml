- id: callframe
  name: callframe check
  description: Check that assembly keeps the calling convention.
  entry: callframe check --changed
  language: python
  files: (?i)\.(s|sx|n?asm|inc|mac|i|h)$|(^|/)(callframe|pyproject)\.toml$
  # One run spreads the files over the cores itself, and prints one count.
  require_serial: true
