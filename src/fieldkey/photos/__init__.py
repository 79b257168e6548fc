"""Finding, decoding and labelling photos."""
