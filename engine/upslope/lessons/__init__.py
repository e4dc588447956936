"""What the Learn page's lessons say and compute. Each is a `Lesson` and a function that makes its `Scene`."""
