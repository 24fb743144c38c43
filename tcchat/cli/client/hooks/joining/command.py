"""`tcchat join` and `tcchat leave`."""

import os
import shlex
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tcchat.cli.client.hooks import events, options, sessions
from tcchat.cli.client.hooks.joining.clis import PLUGINS
from tcchat.cli.client.hooks.joining.jsonc import Settings
from tcchat.cli.client.hooks.joining.plugin import Plugin, old_hooks, remove_old_hooks
from tcchat.cli.client.terminal import connect, explain, notify
from tcchat.cli.errors import CommandError
from tcchat.client import Client, ClientError, Identity, directories, inboxes
from tcchat.client.session import listed
from tcchat.client.settings import Settings as Connection


def join(args: Namespace) -> int:
    place, folder = options.place_of(Path.cwd())
    with _plain_errors():
        if args.check:
            return _check(args, place, folder)
        found = [each for each in PLUGINS if shutil.which(each)]
        if not (clis := _named(args) or found):
            raise CommandError(f"none of {', '.join(PLUGINS)} is on the PATH: install one first")
        for cli in clis:
            _join(args, PLUGINS[cli](folder), place)
    return 0


def leave(args: Namespace) -> int:
    place, folder = options.place_of(Path.cwd())
    with _plain_errors():
        left = [e for e in _named(args) or PLUGINS if _leave(args, PLUGINS[e](folder), place)]
    for cli in left:
        print(f"{PLUGINS[cli].title} has left {folder}.")
    if not left:
        print(f"Nothing had joined in {folder}.")
    return 0


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise CommandError(f"{error.filename}: {error.strerror}") from None


def _named(args: Namespace) -> list[str]:
    if unknown := [each for each in args.words if each not in PLUGINS]:
        raise CommandError(f"{unknown[0]} is not one of: {', '.join(PLUGINS)}")
    return list(dict.fromkeys(args.words))


def _join(args: Namespace, plugin: Plugin, place: Path) -> None:
    """Whatever can be refused is refused before anything changes."""
    file = options.file_for(plugin.cli, place)
    args = _with_earlier_options(args, file)
    chat = connect(Client, args)
    connection = chat.session.settings
    if not (connection.nick or connection.token):  # anon's inbox is shared, and it cannot lock.
        chat = connect(Client, Namespace(**vars(args) | {"nick": plugin.cli}))
    identity = _try_out(chat, args)
    old_settings = [Settings(each) for each in plugin.old_files()]
    plugin.check_first()
    other_url, removal = plugin.other_server()
    if other_url and _server_of(other_url) != connection.url:
        raise CommandError(_hidden_by_another(plugin, removal))

    plugin.write()
    for settings in old_settings:
        remove_old_hooks(settings)
    plugin.enable()
    options.save(file, args, chat.session.settings, identity.name)
    if other_url:
        plugin.run(*removal)
        notify(f"the plugin replaces {plugin.title}'s own entry for this MCP server")
    print(f"{plugin.title} has joined {connection.url} as {chat.name()}, in {plugin.folder}.")
    print(f"  {plugin.advice}")
    if identity.read_only:
        notify("this token is read-only, so the agent cannot answer")
    if args.key:
        notify("the agent's tools do not sign with --key: give a token to prove its name")


def _with_earlier_options(args: Namespace, file: Path) -> Namespace:
    """Joining the same server again changes only what is given. So it never drops a --from."""
    given = connect(Client, args).session.settings
    names_a_server = args.url or os.environ.get("TCCHAT_URL")
    args = Namespace(**vars(args) | {"url": given.whole_url, "nick": given.nick})
    if not file.exists():
        return args
    earlier = options.completed(Namespace(**vars(args) | {"url": None}), file)
    before = Connection.of(earlier.url, None, None, None)
    if names_a_server and before.url != given.url:
        return args
    kept = before._replace(token=given.token or before.token, login=given.login or before.login)
    return Namespace(**vars(earlier) | {"url": kept.whole_url, "options": None})


def _try_out(chat: Client, args: Namespace) -> Identity:
    """Make the hook's own request, so that any fault of its options shows now."""
    identity = chat.whoami()
    trust = inboxes.trust_for(identity, ",".join(args.trust))
    query = {"r": listed(",".join(args.room)), "trust": trust, "limit": 1}
    chat.run(inboxes.page(chat.session, None, query, bodies=False))
    return identity


def _server_of(url: str) -> str | None:
    try:
        return Connection.of(url.partition("?")[0], None, None, None).url
    except ClientError:
        return None


def _hidden_by_another(plugin: Plugin, removal: list[str]) -> str:
    command = shlex.join([plugin.cli, *removal])
    return f"{plugin.title} has another MCP server named tcchat. First run: {command}"


def _leave(args: Namespace, plugin: Plugin, place: Path) -> bool:
    file = options.file_for(plugin.cli, place)
    had_old_hooks = [remove_old_hooks(Settings(each)) for each in plugin.old_files()]
    if not file.exists():
        return any(had_old_hooks)
    for session in sessions.newest_first():
        if session.options == str(file):
            events.finish(options.completed(args, file), session)
    is_last = [*directories.for_config().glob(f"{plugin.cli}-*.json")] == [file]
    plugin.disable(is_last)
    if is_last:
        plugin.delete()
    file.unlink()
    return True


def _check(args: Namespace, place: Path, folder: Path) -> int:
    joined = [each for each in PLUGINS if options.file_for(each, place).exists()]
    if not (clis := _named(args) or joined):
        raise CommandError(f"nothing has joined in {folder}: run tcchat join")
    status = 0
    for cli in clis:
        plugin = PLUGINS[cli](folder)
        faults = [*_faults(args, plugin, options.file_for(cli, place))]
        for line in faults or [f"all is well. {plugin.advice}"]:
            print(f"{plugin.title}: {line}")
        status |= bool(faults)
    return status


def _faults(args: Namespace, plugin: Plugin, file: Path) -> Iterator[str]:
    mend = f"Run tcchat join {plugin.cli}"
    if not file.exists():
        yield f"it has not joined here. {mend}"
        return
    try:
        args = options.completed(args, file)
        _try_out(connect(Client, args), args)
    except ClientError as error:
        yield explain(error)
    try:
        if stale := plugin.stale_files():
            yield f"{min(stale)} is missing, or is another tcchat's. {mend}"
        yield from (f"{each}. {mend}" for each in plugin.faults())
        for path in plugin.old_files():
            if any(old_hooks(Settings(path))):
                yield f"{path} has hooks of an earlier tcchat, so mail comes twice. {mend}"
        other_url, removal = plugin.other_server()
        if other_url:
            yield _hidden_by_another(plugin, removal)
    except CommandError as error:
        yield str(error)
