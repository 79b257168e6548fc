"""Describe the frozen networks and descriptors that features come from."""
