"""Views of a feature's effect beyond its ICE curves."""
