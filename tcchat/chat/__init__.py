"""The chat service: rooms and notes, as technocore-chat 0.14.5 speaks them, and more."""
