"""Source text to object code: dialects, the embedded clang and lld, and line maps."""
