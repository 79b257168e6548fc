"""Decode image files, whatever their format, colours or depth."""
