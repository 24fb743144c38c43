"""The rows of the grids: each operation's requests by every way in, and what they need stored."""
