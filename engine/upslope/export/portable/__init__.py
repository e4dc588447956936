"""A fitted model in forms that run without Upslope: SQL, ONNX and a LightGBM file."""
