"""Whether a model does as well in every group of rows and every period."""
