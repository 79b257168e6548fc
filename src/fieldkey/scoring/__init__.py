"""Splits and metrics, as pure functions."""
