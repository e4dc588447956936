"""Random forests and gradient boosting with a sign per feature."""
