"""Columns that move with a signed one, which a proof about one column at a time leaves open."""
