"""The rule that a feature obeys."""

ARROWS = {-1: "↓", 0: "free", 1: "↑"}
