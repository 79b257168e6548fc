"""ONNX graphs: building them, their weights, and running them fast."""
