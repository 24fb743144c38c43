"""The base class of the two clients."""

from collections.abc import Callable, Iterator
from os import PathLike
from types import GenericAlias
from typing import TYPE_CHECKING, TypeVar, get_args, get_origin

from tcchat.client.errors import BadCertificate, Unreachable
from tcchat.client.session import Session
from tcchat.client.settings import Settings
from tcchat.client.steps import Emit

if TYPE_CHECKING:
    from tcchat.client.keys import Key

F = TypeVar("F", bound=Callable[..., object])


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        nick: str | None = None,
        key: "Key | str | PathLike[str] | None" = None,
        retries: int = 4,
        timeout: float = 15,
    ) -> None:
        """`url`, `token`, `nick` and `key` default to the variables TCCHAT_URL and so on.

        With a key, or its file, messages are signed. A reply may take `timeout` beyond any wait.
        """
        self.session = Session(Settings.of(url, token, nick, key), retries, timeout)

    def _unreachable(self, cause: object, was_sent: bool, timed_out: bool) -> Unreachable:
        settings = self.session.settings
        # Only ssl's error for a bad certificate has this, and ssl is slow to import.
        if fault := getattr(cause, "verify_message", None):
            return BadCertificate(
                f"the certificate of {settings.url} is not trusted: {fault}. "
                "If you made it, name its file in SSL_CERT_FILE",
                was_sent=False,
            )
        text = f"no answer from {settings.url}: {cause}"
        text = text.replace(settings.token, "<token>") if settings.token else text
        return Unreachable(text, was_sent=was_sent, timed_out=timed_out)


def described_as(operation: Callable[..., object]) -> Callable[[F], F]:
    """Have `help` show a method as its caller sees it, with no session and no steps."""

    def describe(method: F) -> F:
        method.__name__ = method.__qualname__ = operation.__name__
        method.__doc__ = operation.__doc__
        vars(method)["__wrapped__"] = _Description(operation)
        return method

    return describe


class _Description:
    """It works a signature out only when asked, since that is slow and few programs ask."""

    def __init__(self, operation: Callable[..., object]) -> None:
        self.__wrapped__ = operation

    @property
    def __signature__(self) -> object:
        import inspect

        signature = inspect.signature(self.__wrapped__)
        _session, *parameters = signature.parameters.values()
        steps, _, result = get_args(signature.return_annotation)
        for step in get_args(steps):
            if get_origin(step) is Emit:
                result = GenericAlias(Iterator, get_args(step))
        client = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        return signature.replace(parameters=[client, *parameters], return_annotation=result)
