"""Upslope in a notebook: a whole review in one call, and charts of single results."""
