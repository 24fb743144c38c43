"""Where a notice goes: to a command, or to a service that Apprise knows."""

import os
import re
import signal
import subprocess
from typing import Protocol

from msgspec.structs import asdict

from tcchat.cli.client.guardian import Family
from tcchat.cli.client.notifying.notices import Notice
from tcchat.cli.client.running import variables_of
from tcchat.cli.errors import CommandError
from tcchat.client import Failed, Task

_MAX_SECONDS = 60
_PINGS = re.compile(r"(?<![^\W_])@(?=(?:everyone|here|channel|all)\b)", re.IGNORECASE)
"""Discord and Mattermost obey these even in plain text, so a word joiner is put after the @."""


class Destination(Protocol):
    name: str
    """It holds no secret, so it may be logged."""
    identity: object
    """What was told is remembered under this."""

    def deliver(self, notice: Notice) -> None:
        """Raises Failed with the reason."""


class Program:
    def __init__(self, command: list[str]) -> None:
        self.name = command[0]
        self.identity: object = command
        self._command = command

    def deliver(self, notice: Notice) -> None:
        first = Task(**asdict(notice.messages[0]), ticket="", attempt=1, inbox=notice.inbox)
        variables = variables_of(first, []) | {
            "TCCHAT_LINK": notice.link,
            "TCCHAT_COUNT": str(len(notice.messages)),
        }
        try:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                env=os.environ | variables,
                start_new_session=True,  # Whatever it starts can then be stopped with it.
            )
        except OSError as error:
            raise Failed(f"it cannot be started: {error.strerror}") from None
        with process:
            try:
                process.communicate(f"{notice.title}\n{notice.text()}\n".encode(), _MAX_SECONDS)
            except subprocess.TimeoutExpired:
                raise Failed(f"it ran for over {_MAX_SECONDS} seconds") from None
            finally:
                if process.poll() is None:
                    Family(process.pid).send(signal.SIGKILL)
        if process.returncode:
            raise Failed(f"exit status {process.returncode}")


class Service:
    def __init__(self, url: str) -> None:
        try:
            from apprise import Apprise
        except ImportError:
            raise CommandError("--to needs Apprise: pip install 'tcchat[notify]'") from None
        # The URL is not quoted, since it usually holds a secret.
        if (service := Apprise.instantiate(url)) is None:
            raise CommandError(
                "--to takes an Apprise URL, such as ntfys://host/topic or json://host/path, and "
                "this is not one. For the inbox, use --nick"
            )
        self.name = str(service.service_name)
        self.identity: object = url
        self._max_chars = service.body_maxlen
        self._apprise = Apprise(service)

    def deliver(self, notice: Notice) -> None:
        # A service that has no titles gets the title as the first line of its body.
        room = self._max_chars - len(notice.title) - 2
        room -= len(_PINGS.findall(notice.text(room)))
        text = _PINGS.sub("@\u2060", notice.text(room))
        # Declaring it as text has Apprise escape it for services that would read it as markup.
        result = self._apprise.notify(text, notice.title, body_format="text", timeout=_MAX_SECONDS)
        if not result:
            raise Failed(" ".join(each.message for each in result.logs()) or "no reason was given")
