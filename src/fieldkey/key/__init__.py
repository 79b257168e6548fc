"""A key: its folder format, and identifying with it."""
