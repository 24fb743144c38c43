"""How a subcommand fails."""


class CommandError(Exception):
    """It is printed as one line, naming the cause and the way out. The exit status is 1."""
