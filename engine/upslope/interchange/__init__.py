"""Other libraries' models in, and ours out, through one plain table of nodes."""
