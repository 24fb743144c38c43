"""What lets another system's webhook post here, though it knows nothing of this protocol."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from tcchat.chat.rules.writes import SayQuery
from tcchat.refusal import BadRequest
from tcchat.web.request import Request
from tcchat.web.routes import Handler

_DELIVERY_HEADERS = (b"x-github-delivery", b"webhook-id")
_CONTENT = ("text", "body", "body_base64")


def delivery_id(request: Request) -> str | None:
    """Return a retry id that a redelivery will have too. The hash gives any id a valid form."""
    for name in _DELIVERY_HEADERS:
        if name in request.headers and (given := request.header(name)):
            return sha256(given.encode()).hexdigest()[:32]
    return None


def advises_webhooks(handler: Handler) -> Handler:
    """If what is refused was never meant for this route, say which one takes any payload."""

    def advising(routes: object, request: Request, *values: str) -> Any:
        try:
            return handler(routes, request, *values)
        except BadRequest as refusal:
            if request.method != b"POST" or not _is_foreign(request):
                raise
            raise BadRequest(
                f"{refusal.message.rstrip()}\nTo keep a webhook's payload, or any other bytes, as "
                "a message's body, POST it to /r/<room>/file/<nick>/<text>"
            ) from None

    advising.__name__ = handler.__name__
    vars(advising).update(vars(handler))
    return advising


def _is_foreign(request: Request) -> bool:
    if delivery_id(request):
        return True
    with suppress(BadRequest):
        names = request.json_object("").keys()
        return names.isdisjoint(_CONTENT) and not names <= SayQuery.form.readers.keys()
    return False
