"""Walks a technocore-chat data directory, a file at a time.

A room or a note lies directly in its directory, or in a shard of it, and the sharded copy wins.
Paths are strings: Path objects would double the cost of a small file.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Annotated, TypeVar

import msgspec

from tcchat.chat.commands.importing import Item, LifetimeCounters, NoteFile, ReapedRoom, RoomPart
from tcchat.chat.rules.names import ALLOW_LISTS, NONCES, OWNERS, is_name
from tcchat.chat.store.records import Counters
from tcchat.cli.importing.contents import MAX_SEQ, Unusable, note_value, room_lines
from tcchat.cli.importing.report import Report

T = TypeVar("T")

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_SEQ)]

_SHARDS = tuple(f"{number:02x}" for number in range(256))
_BOOKKEEPING = (".lock", ".tmp")
_OWNERSHIP = (OWNERS, ALLOW_LISTS, NONCES)
_MAX_FILE_BYTES = 256 * 2**20
_MAX_NOTE_BYTES = 64 * 1024
_PART_BYTES = 64 * 1024
_FILES_AHEAD = 256


class _SeqState(msgspec.Struct, gc=False):
    floor: _Count = 0
    """The head of a room that has been reaped."""
    gen: _Count = 0

    def reaped(self, name: str) -> list[ReapedRoom]:
        return [ReapedRoom(name, self.gen, self.floor)] if self.floor else []


class Source:
    def __init__(self, path: str, report: Report) -> None:
        self._path = path
        self._report = report

    def items(self) -> Iterator[Item]:
        # Rooms come before their owners, whom a running reaper keeps only while the room exists.
        yield from self._rooms()
        notes = f"{self._path}/notes"
        for namespace in _OWNERSHIP:
            yield from self._notes(f"{notes}/{namespace}", namespace)
        for entry in self._entries(notes):
            if not (is_name(entry.name) and entry.is_dir(follow_symlinks=False)):
                self._report.skip(entry.path, "it is not a namespace's directory")
            elif entry.name not in _OWNERSHIP:
                yield from self._notes(entry.path, entry.name)
        if counts := self._json(f"{self._path}/.counters", dict[str, _Count]):
            names = Counters.__struct_fields__
            yield LifetimeCounters(Counters(*(counts.get(name, 0) for name in names)))

    # Rooms

    def _rooms(self) -> Iterator[Item]:
        """Read a shard at a time, because that is how rooms' generations are stored."""
        directory = f"{self._path}/rooms"
        flat: dict[str, list[str]] = defaultdict(list)
        for name in self._names(directory, ".jsonl", shards=[]):
            flat[_shard_of(name)].append(name)
        unsharded: dict[str, dict[str, _SeqState]] = defaultdict(dict)
        for name, state in self._seq_states(f"{self._path}/.seqstate"):
            unsharded[_shard_of(name)][name] = state

        for shard in _SHARDS:
            states = unsharded.pop(shard, {})
            states.update(self._seq_states(f"{self._path}/.seqstate.{shard}"))
            homes = dict.fromkeys(flat.pop(shard, []), directory)
            sharded = self._names_in_shard(directory, shard, ".jsonl")
            homes.update(dict.fromkeys(sharded, f"{directory}/{shard}"))
            files = ((name, f"{homes[name]}/{name}.jsonl") for name in sorted(homes))
            for name, path in _read_ahead(files):
                yield from self._room(name, path, states.pop(name, _SeqState()))
            for name, state in states.items():
                yield from state.reaped(name)

    def _seq_states(self, path: str) -> Iterator[tuple[str, _SeqState]]:
        for name, state in (self._json(path, dict[str, msgspec.Raw]) or {}).items():
            try:
                if not is_name(name):
                    raise msgspec.ValidationError("not a room's name")
                yield name, msgspec.json.decode(state, type=_SeqState)
            except msgspec.ValidationError as error:
                self._report.skip(path, f"the entry {name!r}: {error}")

    def _room(self, name: str, path: str, state: _SeqState) -> Iterator[Item]:
        if (file := self._read(path, _MAX_FILE_BYTES)) is None:
            return
        content, written = file
        skip, fill = partial(self._report.skip, path), partial(self._report.fill, path)
        first_seq, lines = room_lines(content, skip, fill)
        for start, end in _parts(lines):
            yield RoomPart(name, state.gen, written, first_seq + start, lines[start:end], not start)
        if not lines:
            skip("it holds no message")
            yield from state.reaped(name)

    # Notes

    def _notes(self, directory: str, namespace: str) -> Iterator[Item]:
        for key, path in _read_ahead(self._note_files(directory)):
            yield from self._note(path, namespace, key)

    def _note_files(self, directory: str) -> Iterator[tuple[str, str]]:
        shards: list[str] = []
        for key in self._names(directory, ".txt", shards):
            if not os.path.isfile(f"{directory}/{_shard_of(key)}/{key}.txt"):
                yield key, f"{directory}/{key}.txt"
        for shard in shards:
            for key in self._names_in_shard(directory, shard, ".txt"):
                yield key, f"{directory}/{shard}/{key}.txt"

    def _note(self, path: str, namespace: str, key: str) -> Iterator[NoteFile]:
        if file := self._read(path, _MAX_NOTE_BYTES):
            content, written = file
            try:
                value = note_value(namespace, key, content)
            except Unusable as reason:
                self._report.skip(path, str(reason))
                return
            owner = self._owner(key) if namespace == ALLOW_LISTS else None
            yield NoteFile(namespace, key, written, value, owner)

    def _owner(self, room: str) -> bytes | None:
        for shard in (_shard_of(room), "."):
            with suppress(OSError, Unusable):
                path = f"{self._path}/notes/{OWNERS}/{shard}/{room}.txt"
                return note_value(OWNERS, room, _read(path, _MAX_NOTE_BYTES)[0])
        return None

    # Files

    def _names(self, directory: str, suffix: str, shards: list[str] | None) -> Iterator[str]:
        """Yield the names that have a file here. Add shards to `shards`, if any are expected."""
        for entry in self._entries(directory):
            name = entry.name.removesuffix(suffix)
            if name != entry.name and is_name(name) and entry.is_file(follow_symlinks=False):
                yield name
            elif shards is not None and entry.name in _SHARDS and entry.is_dir():
                shards.append(entry.name)
            else:
                self._report.skip(entry.path, f"it is not a plain file named <valid name>{suffix}")

    def _names_in_shard(self, directory: str, shard: str, suffix: str) -> Iterator[str]:
        for name in self._names(f"{directory}/{shard}", suffix, None):
            if _shard_of(name) == shard:
                yield name
            else:
                path = f"{directory}/{shard}/{name}{suffix}"
                self._report.skip(path, f"it belongs in the shard {_shard_of(name)}")

    def _entries(self, directory: str) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(directory) as entries:
                yield from (entry for entry in entries if is_data(entry.name))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._report.fail(directory, error)

    def _json(self, path: str, shape: type[T]) -> T | None:
        if os.path.exists(path) and (file := self._read(path, _MAX_FILE_BYTES)):
            try:
                return msgspec.json.decode(file[0].decode("utf-8-sig"), type=shape)
            except (ValueError, RecursionError) as error:
                self._report.skip(path, str(error))
        return None

    def _read(self, path: str, max_bytes: int) -> tuple[bytes, int] | None:
        self._report.files += 1
        try:
            return _read(path, max_bytes)
        except Unusable as reason:
            self._report.skip(path, str(reason))
        except OSError as error:
            self._report.fail(path, error)
        return None


def is_data(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(_BOOKKEEPING))


def _shard_of(name: str) -> str:
    return blake2b(name.encode(), digest_size=1).hexdigest()


def _read_ahead(files: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Ask the disk for many small files at once, instead of waiting for each in turn."""
    while batch := list(islice(files, _FILES_AHEAD)):
        for _, path in batch:
            with suppress(OSError):  # reading it will report why
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.posix_fadvise(descriptor, 0, _PART_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)
        yield from batch


def _read(path: str, max_bytes: int) -> tuple[bytes, int]:
    """Return a file's content, and when it was last written."""
    with open(path, "rb", buffering=0) as file:
        stat = os.fstat(file.fileno())
        if stat.st_size > max_bytes:
            raise Unusable(f"it is larger than {max_bytes:,} bytes")
        return file.read(), stat.st_mtime_ns // 1000


def _parts(lines: list[bytes]) -> Iterator[tuple[int, int]]:
    """Yield slices of a bounded size, each beginning on the last line of the one before."""
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(line)
        if end == len(lines) or (size >= _PART_BYTES and end - start > 1):
            yield start, end
            start, size = end - 1, len(line)
