"""Join photos, labels, copies, specimens and splits, once for every command."""
