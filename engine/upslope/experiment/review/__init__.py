"""A user's own model as an experiment's reference."""
