"""The studies' methods that need no neural-network library."""
