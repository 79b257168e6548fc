"""Write ONNX graphs, and run them on the machine at hand."""
