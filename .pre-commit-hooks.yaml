- id: callframe
  name: callframe check
  description: Check that assembly keeps the calling convention.
  entry: callframe check
  language: python
  files: \.(s|S|asm)$
  # One run spreads the files over the cores itself, and prints one count.
  require_serial: true
