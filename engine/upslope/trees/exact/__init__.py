"""The kernels that read a sum of trees exactly: curves, proof and Shapley values."""
