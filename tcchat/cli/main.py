"""The entry point. Everything else is imported only when it is needed, so start-up is quick."""

import sys


def main(argv: "list[str] | None" = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["hook"]:
        from tcchat.cli.client.hooks.quick import has_nothing_to_do

        if has_nothing_to_do(arguments):
            return 0
    from tcchat.cli.dispatch import dispatch

    return dispatch(arguments)
