"""How an experiment's two models compare."""
