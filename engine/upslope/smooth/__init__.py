"""Smooth models: one continuous curve a feature, with boosted trees for the free features where they help."""
