"""How a subcommand fails."""


class CommandError(Exception):
    """Printed as one line, naming the cause and the way out. The exit status is 1."""
