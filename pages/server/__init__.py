"""What the server does for all viewers: starting up, sessions and shared results."""
