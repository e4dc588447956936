"""Where a model breaks a sign."""
