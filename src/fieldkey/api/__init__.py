"""Offer each command as one function."""
