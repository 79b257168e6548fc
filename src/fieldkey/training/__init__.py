"""Cross-validate a method, assess it, and build its key."""
