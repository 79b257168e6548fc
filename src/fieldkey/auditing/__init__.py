"""Find what is wrong with a collection of photos."""
