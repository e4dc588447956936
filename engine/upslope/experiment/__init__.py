"""The settings as one immutable value, the pair of models fitted from it, and how both are kept."""
