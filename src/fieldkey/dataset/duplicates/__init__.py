"""Find the photos that are copies of one another."""
