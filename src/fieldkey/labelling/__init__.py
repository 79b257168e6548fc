"""Guide a person who labels photos, with functions of arrays."""
