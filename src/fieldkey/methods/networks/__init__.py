"""The studies' neural networks. Only `recipes` may be imported without the `networks` extra."""
