"""Fit classifiers on arrays."""
