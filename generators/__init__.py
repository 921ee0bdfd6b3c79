"""What a case is, how to draw one, and how to turn it into a TVM module or an ONNX model."""
