"""The entry point. Everything else is imported only when it is needed, so start-up is quick."""

import gc
import sys


def main() -> int:
    # Searching modules for garbage as they load would take a fifth of a command's time.
    gc.disable()
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"]:
        from tcchat.cli.client.hooks.quick import has_nothing_to_do

        if has_nothing_to_do(arguments):
            return 0
    from tcchat.cli.dispatch import dispatch

    return dispatch(arguments)
