"""Repeat the five published studies: their networks, classical methods and comparisons."""
