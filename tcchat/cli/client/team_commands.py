"""The subcommands for a team's members, locks and notices, and their arguments."""

from tcchat.cli.client.arguments import Commands

COMMANDS: Commands = {}
