"""Show what a key looked at."""
