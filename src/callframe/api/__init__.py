"""The typed function behind each command. `callframe` itself exports the public ones."""
