"""A message or a topic as JSON, Markdown or JSON-LD: choosing one, and validating a cached one."""

import re
from collections.abc import Callable, Mapping
from email.utils import formatdate
from functools import lru_cache
from hashlib import blake2b

from msgspec import json, msgpack
from werkzeug.datastructures import MIMEAccept
from werkzeug.http import parse_accept_header, parse_date, parse_etags

from tcchat.feed.operations.modified import Modified
from tcchat.feed.store.records import Message, Topic
from tcchat.feed.views.json import Json
from tcchat.feed.views.links import Links
from tcchat.feed.views.replies import CONTENT_SIGNAL
from tcchat.refusal import NotAcceptable
from tcchat.web.reply import NO_SNIFF, Reply, header, headers
from tcchat.web.request import Request

JSON_TYPE = "application/json"
MARKDOWN_TYPE = "text/markdown"
JSON_LD_TYPE = "application/ld+json"
MEDIA_TYPES = (JSON_TYPE, MARKDOWN_TYPE, JSON_LD_TYPE)

_CACHE_SIZE = 256
_MAX_LINK_BYTES = 3000
"""A topic's URL can take 2,400, and by default nginx refuses a reply whose head passes 4,096."""
_VARY = {"Vary": "Accept"}
# A cache must ask each time, or it would go on serving a redacted text.
_ALWAYS = headers(_VARY) + header("Cache-Control", "private, no-cache") + CONTENT_SIGNAL + NO_SNIFF
_BREAKS_A_FIELD = re.compile("[<>\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def _best_match(accept: str) -> str | None:
    # Werkzeug would take `application/json; charset=utf-8` for a type that we do not have.
    ranges = parse_accept_header(accept, MIMEAccept)
    bare = MIMEAccept([(kind.partition(";")[0], quality) for kind, quality in ranges])
    return bare.best_match(MEDIA_TYPES)


class Representations:
    def __init__(self, terms: Json) -> None:
        self._terms = terms
        """The JSON-LD context is sent inline, so that a reader needs no second request."""
        self._best_match = lru_cache(_CACHE_SIZE)(_best_match)

    def negotiate(self, request: Request) -> str:
        chosen = self._best_match(request.header(b"accept") or "*/*")
        if chosen is None:
            raise NotAcceptable(f"Accept must allow one of {', '.join(MEDIA_TYPES)}.", _VARY)
        return chosen

    def of_message(
        self,
        request: Request,
        kind: str,
        message: Message,
        modified: Modified,
        view: Json,
        links: Links,
    ) -> Reply:
        related = {
            "canonical": view["url"],
            "collection": view["topic_url"],
            "replies": links.replies(message.id),
        }
        if message.reply_to:
            related["up"] = links.message(message.reply_to)

        def linked() -> Json:
            return {
                **_without(view, "id", "type"),
                "topic": view["topic_url"],
                "reply_to": related.get("up"),
            }

        def markdown() -> str:
            fields = {**_without(view, "message", "signals"), **view["signals"]}
            return _markdown(fields, "Message", message.text)

        reply = _validated(request, kind, message, modified, related, links)
        return self._filled(reply, kind, view, linked, markdown)

    def of_topic(
        self,
        request: Request,
        kind: str,
        topic: Topic,
        modified: Modified,
        view: Json,
        links: Links,
    ) -> Reply:
        def linked() -> Json:
            fields = _without(view, "type", "topic")
            return {"name": topic.name, **fields, "messages": view["messages_url"]}

        related = {"canonical": view["url"], "related": view["messages_url"]}
        reply = _validated(request, kind, topic, modified, related, links)
        return self._filled(reply, kind, view, linked, lambda: _markdown(view, "Topic", topic.name))

    def _filled(
        self,
        reply: Reply,
        kind: str,
        view: Json,
        linked: Callable[[], Json],
        markdown: Callable[[], str],
    ) -> Reply:
        if reply.status == 304:
            return reply
        if kind == MARKDOWN_TYPE:
            reply.body = markdown().encode()
            kind += "; charset=utf-8"
        elif kind == JSON_LD_TYPE:
            node = {"@context": self._terms, "@id": view["url"], "@type": view["type"].title()}
            reply.body = json.encode(node | linked())
        else:
            reply.body = json.encode(view)
        reply.headers += header("Content-Type", kind)
        return reply


def _validated(
    request: Request,
    kind: str,
    record: Message | Topic,
    modified: Modified,
    related: Mapping[str, str],
    links: Links,
) -> Reply:
    """Return a reply without its body, which is a 304 if the caller's copy will do."""
    # The tag is weak and covers only stored state, so signals that change with time leave it be.
    tag = blake2b(msgpack.encode((kind, links.base, record)), digest_size=12).hexdigest()
    if tags := request.header(b"if-none-match"):
        unchanged = parse_etags(tags).contains_weak(tag)
    elif since := request.header(b"if-modified-since"):
        date = parse_date(since)
        unchanged = date is not None and modified.is_unchanged_since(date.timestamp())
    else:
        unchanged = False
    link = [f'<{url}>; rel="{relation}"' for relation, url in related.items()]
    link += [
        f'<{related["canonical"]}>; rel="alternate"; type="{other}"'
        for other in MEDIA_TYPES
        if other != kind
    ]
    while sum(map(len, link)) > _MAX_LINK_BYTES and len(link) > 1:
        link.pop()
    validators = {
        "ETag": f'W/"{tag}"',
        "Last-Modified": formatdate(modified.date(), usegmt=True),
        "Link": ", ".join(link),
    }
    return Reply(b"", _ALWAYS + headers(validators), 304 if unchanged else 200)


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _markdown(fields: Json, heading: str, text: str) -> str:
    """Write front matter with a JSON value on each line, then the text as an indented block.

    No line of the text starts at the margin, so none can pass for a field, or be rendered.
    """
    front = "".join(f"{name}: {_one_line(value)}\n" for name, value in fields.items())
    block = "".join(f"    {line}" for line in text.splitlines(keepends=True))
    return f"---\n{front}---\n\n# {heading}\n\n{block}\n"


def _one_line(value: object) -> str:
    return _BREAKS_A_FIELD.sub(lambda found: f"\\u{ord(found[0]):04x}", json.encode(value).decode())
