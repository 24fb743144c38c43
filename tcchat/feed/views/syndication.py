"""Recent messages as Atom 1.0 and RSS 2.0, built as trees so that text is never markup."""

import html
import re
import secrets
from collections.abc import Callable, Sequence
from email.utils import formatdate
from xml.etree.ElementTree import Element, SubElement, tostring

from tcchat.cache import LruCache
from tcchat.feed.store.records import Message
from tcchat.feed.views.json import timestamp
from tcchat.feed.views.links import Links

ATOM_TYPE = "application/atom+xml"
RSS_TYPE = "application/rss+xml"
ENTRIES = 50

_ATOM = "http://www.w3.org/2005/Atom"
_THREADING = "http://purl.org/syndication/thread/1.0"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TITLE_CHARACTERS = 80
_ENTITY = re.compile(r"&(?=#?\w+;)")
_DECLARATION = b'<?xml version="1.0" encoding="utf-8"?>\n'
_CACHE_BYTES = 8 * 2**20

_Build = Callable[[Message, Links], Element]


class Syndication:
    """Each entry is cached, because a feed is polled far more often than it changes."""

    def __init__(self) -> None:
        self._entries: LruCache[tuple[_Build, int, int | None], bytes] = LruCache(_CACHE_BYTES)
        # A caller's base URL may hold a token, so entries are cached under one that no text holds.
        self._stand_in = Links(secrets.token_hex(16))

    def atom(self, messages: Sequence[Message], topic: str | None, links: Links, now: int) -> bytes:
        url = links.to("/atom.xml", topic=topic)
        feed = Element("feed", {"xmlns": _ATOM, "xmlns:thr": _THREADING})
        _text(feed, "id", url)
        _text(feed, "title", _feed_title(topic))
        _text(feed, "updated", timestamp(_updated(messages, now)))
        _text(SubElement(feed, "author"), "name", "Anonymous")
        SubElement(feed, "link", rel="self", type=ATOM_TYPE, href=url)
        SubElement(feed, "link", rel="alternate", href=links.to("/messages", topic=topic))
        return _document(feed, self._entries_for(_atom_entry, messages, links), b"</feed>")

    def rss(self, messages: Sequence[Message], topic: str | None, links: Links, now: int) -> bytes:
        url = links.to("/rss.xml", topic=topic)
        root = Element("rss", {"version": "2.0", "xmlns:atom": _ATOM})
        channel = SubElement(root, "channel")
        _text(channel, "title", _unlike_html(_feed_title(topic)))
        _text(channel, "link", links.to("/messages", topic=topic))
        _text(channel, "description", f"The newest {ENTRIES} messages.")
        _text(channel, "lastBuildDate", _date(_updated(messages, now)))
        SubElement(channel, "atom:link", rel="self", type=RSS_TYPE, href=url)
        return _document(root, self._entries_for(_rss_item, messages, links), b"</channel></rss>")

    def _entries_for(self, build: _Build, messages: Sequence[Message], links: Links) -> bytes:
        entries = b"".join(self._entry(build, message) for message in messages)
        return entries.replace(self._stand_in.base.encode(), html.escape(links.base).encode())

    def _entry(self, build: _Build, message: Message) -> bytes:
        key = build, message.number, message.redacted
        entry = self._entries.get(key)
        if entry is None:
            entry = _serialised(build(message, self._stand_in))
            self._entries.put(key, entry, len(entry))
        return entry


def _atom_entry(message: Message, links: Links) -> Element:
    entry = Element("entry")
    _text(entry, "id", links.message(message.id))
    _text(entry, "title", _title(message))
    _text(entry, "published", timestamp(message.created))
    _text(entry, "updated", timestamp(_edited(message)))
    SubElement(entry, "category", term=message.topic)
    _add_links(entry, "link", message, links)
    if message.reply_to:
        parent = links.message(message.reply_to)
        SubElement(entry, "thr:in-reply-to", ref=parent, href=parent)
    _text(entry, "content", message.text, type="text")
    return entry


def _rss_item(message: Message, links: Links) -> Element:
    item = Element("item")
    _text(item, "title", _unlike_html(_title(message)))
    _text(item, "link", links.message(message.id))
    _text(item, "guid", links.message(message.id), isPermaLink="true")
    _text(item, "pubDate", _date(message.created))
    _text(item, "category", message.topic, domain=links.to("/topics"))
    _add_links(item, "atom:link", message, links)
    # Readers take a description for HTML.
    _text(item, "description", html.escape(message.text, quote=False))
    return item


def _add_links(parent: Element, tag: str, message: Message, links: Links) -> None:
    for relation, title, url in (
        ("alternate", "message", links.message(message.id)),
        ("collection", "topic", links.topic(message.topic)),
        ("replies", "replies", links.replies(message.id)),
        ("related", "thread", links.thread(message.id)),
    ):
        SubElement(parent, tag, rel=relation, title=title, type="application/json", href=url)


def _text(parent: Element, tag: str, text: str, **attributes: str) -> None:
    SubElement(parent, tag, attributes).text = text


def _feed_title(topic: str | None) -> str:
    return "1--1" if topic is None else f"1--1: {topic}"


def _title(message: Message) -> str:
    if message.redacted is not None:
        return f"{message.topic}: (redacted)"
    opening = " ".join(message.text[:_TITLE_CHARACTERS].split())
    return f"{message.topic}: {opening}{'…' if len(message.text) > _TITLE_CHARACTERS else ''}"


def _unlike_html(title: str) -> str:
    """Readers guess whether an RSS title is HTML, so neither escaping it nor not is safe."""
    return _ENTITY.sub("＆", title).replace("<", "‹").replace(">", "›")


def _edited(message: Message) -> int:
    return message.redacted or message.created


def _updated(messages: Sequence[Message], now: int) -> int:
    return max(map(_edited, messages), default=now)


def _date(milliseconds: int) -> str:
    return formatdate(milliseconds // 1000, usegmt=True)


def _document(root: Element, entries: bytes, closing: bytes) -> bytes:
    """The entries go in ahead of the tags that close `root`."""
    opening = _serialised(root).removesuffix(closing)
    return b"".join([_DECLARATION, opening, entries, closing, b"\n"])


def _serialised(element: Element) -> bytes:
    # XML has no way to write most control characters, and reads a bare CR as LF.
    return _NOT_XML.sub("\ufffd", tostring(element, "unicode")).replace("\r", "&#13;").encode()
