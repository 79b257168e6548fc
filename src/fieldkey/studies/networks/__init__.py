"""Train the studies' neural networks from pixels."""
