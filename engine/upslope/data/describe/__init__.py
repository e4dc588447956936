"""What a column's values look like, and how to show and type them."""
