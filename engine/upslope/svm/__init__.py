"""The linear SVM with constrained coefficients."""
