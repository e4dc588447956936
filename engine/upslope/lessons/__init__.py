"""What the Learn page's lessons say and compute. Each module has a `LESSON` and makes its `Scene`s."""
