"""ONNX Runtime sessions and the models that several stages share."""
