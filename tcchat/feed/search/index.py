"""The tantivy index. Opening, committing and searching block, so they belong on a thread.

Each change adds one document, with the change's sequence and checksum; a redaction's has no text.
The newest document therefore says how far the index has come, and it commits with the rest.
"""

import shutil
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tantivy import Document, FieldType, Index, IndexWriter, Occur, Query, Schema, SchemaBuilder

from tcchat.feed.search import words
from tcchat.feed.search.ranking import Hit, rank
from tcchat.feed.store.records import Change, Message
from tcchat.refusal import BadRequest, excerpt

MAX_UNCOMMITTED = 8192
"""Tantivy queues 10,000 documents before `add` would block."""
MAX_REPEATS = 32
MAX_DEPTH = 50_000

_ANALYZER = "words-1"
"""This is part of the schema. Rename it when the rules for words change, to rebuild indexes."""
_HEAP_BYTES = 64_000_000


class Checkpoint(NamedTuple):
    sequence: int = 0
    checksum: int = 0


class Found(NamedTuple):
    total: int
    hits: list[Hit]


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_text_field("text", tokenizer_name=_ANALYZER)
    builder.add_text_field("topic", tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("number", indexed=True, fast=True)
    builder.add_integer_field("sequence", fast=True)
    builder.add_integer_field("checksum", fast=True)
    return builder.build()


class SearchIndex:
    def __init__(self, path: Path, *, afresh: bool) -> None:
        if afresh and path.exists():
            shutil.rmtree(path)
        path.mkdir(mode=0o700, exist_ok=True)
        self._schema = _schema()
        self._analyzer = words.analyzer()
        self._index = Index(self._schema, str(path))
        self._index.register_tokenizer(_ANALYZER, self._analyzer)
        self._index.config_reader("manual")
        self.checkpoint = self._read_checkpoint()
        self._writer: IndexWriter = self._index.writer(_HEAP_BYTES, num_threads=1)

    def _read_checkpoint(self) -> Checkpoint:
        searcher = self._index.searcher()
        for sequence, address in searcher.search(Query.all_query(), 1, False, "sequence").hits:
            [checksum] = searcher.fast_field_values("checksum", [address])
            return Checkpoint(sequence, int(checksum or 0))
        return Checkpoint()

    def close(self) -> None:
        """Drop what is uncommitted, and free the writer's lock. Searching still works."""
        del self._writer

    def add(self, sequence: int, change: Change, message: Message) -> None:
        document = Document()
        document.add_integer("sequence", sequence)
        document.add_integer("checksum", change.checksum)
        if message.redacted is None:
            document.add_integer("number", message.number)
            document.add_text("topic", message.topic)
            document.add_text("text", words.indexable(message.topic))
            document.add_text("text", words.indexable(message.text))
        else:
            self._writer.delete_documents_by_term("number", message.number)
        self._writer.add_document(document)

    def commit(self) -> None:
        self._writer.commit()
        self._index.reload()

    def search(self, text: str, topic: str | None, offset: int, limit: int) -> Found:
        wanted = words.query_words(text, self._analyzer)
        if not wanted:
            return Found(0, [])
        # A phrase reads all of a token's positions once for each time that it holds the token.
        [(token, repeats)] = Counter(chain(*wanted)).most_common(1)
        if repeats > MAX_REPEATS:
            raise BadRequest(
                f"q holds {excerpt(token)} {repeats} times: shorten it to {MAX_REPEATS} of any one "
                "character."
            )
        query = _all_of([self._word(tokens) for tokens in wanted])
        if topic is not None:
            query = _filtered(query, Query.term_query(self._schema, "topic", topic, "basic"))
        searcher = self._index.searcher()

        def top(start: int, size: int, below: int | None) -> list[Hit]:
            asked = query if below is None else _filtered(query, self._older_than(below))
            hits = searcher.search(asked, size, False, offset=start).hits
            numbers = searcher.fast_field_values("number", [address for _, address in hits])
            return [
                Hit(-score, int(number or 0))
                for (score, _), number in zip(hits, numbers, strict=True)
            ]

        # Hits are counted apart, without scores, so that ranking may skip blocks that cannot place.
        counted = searcher.search(query, 1, True, "number")
        total: int = counted.count  # type: ignore[attr-defined]
        if MAX_DEPTH <= offset < total:
            raise BadRequest(
                f"offset must be under {MAX_DEPTH} in a search: add words or a topic, or read "
                "/corpus/messages.jsonl."
            )
        return Found(total, rank(top, offset, limit) if offset < total else [])

    def _word(self, tokens: tuple[str, ...]) -> Query:
        if len(tokens) == 1:
            return Query.term_query(self._schema, "text", tokens[0], "freq")
        return Query.phrase_query(self._schema, "text", list(tokens))

    def _older_than(self, number: int) -> Query:
        return Query.range_query(self._schema, "number", FieldType.Integer, 0, number - 1)


def _all_of(queries: list[Query]) -> Query:
    # Add in pairs: each segment adds a longer sum in another order, and rounds differently.
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    return Query.boolean_query(
        [(Occur.Must, _all_of(queries[:half])), (Occur.Must, _all_of(queries[half:]))]
    )


def _filtered(query: Query, condition: Query) -> Query:
    return _all_of([query, Query.const_score_query(condition, 0)])
