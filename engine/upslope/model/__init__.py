"""What every model shares: its columns, its signs and the estimator interface."""
