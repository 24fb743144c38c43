"""How a subcommand fails."""

INTERRUPTED, UNREAD = 130, 141
"""A shell reports these for SIGINT and SIGPIPE, the second of which Windows lacks."""


class CommandError(Exception):
    """It is printed as one line, naming the cause and the way out. The exit status is 1."""
