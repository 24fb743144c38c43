"""/humans: the chat client for people."""
