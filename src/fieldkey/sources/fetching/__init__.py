"""Download the photos that a table names."""
