"""One column at a time: its kind, its values, the order of its levels, its codes and its label."""
