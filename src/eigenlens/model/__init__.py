"""`Fitted`, its file and its ONNX graph."""
