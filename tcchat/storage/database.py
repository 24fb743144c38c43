"""One LMDB environment with named tables and a format version."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self, TypeAlias, TypeVar

import lmdb
from lmdb.verify import VerifyError

from tcchat.storage.disk import DATA_FILE, prefetch, uncache
from tcchat.storage.pages import page_faults
from tcchat.storage.root import StoreError, sync_directory

if TYPE_CHECKING:
    Txn: TypeAlias = lmdb.Transaction[bytes]
    Table: TypeAlias = lmdb._Database
else:
    Txn = lmdb.Transaction
    Table = object

T = TypeVar("T")

MAX_TABLES = 32
_MAX_KEY = 511
_page_counts = itemgetter("branch_pages", "leaf_pages", "overflow_pages")
_DAMAGE = (
    lmdb.BadTxnError,
    lmdb.BadValsizeError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.NotFoundError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
    VerifyError,
)


@dataclass(frozen=True)
class Schema:
    name: str
    """The store's directory under the root."""
    version: int
    tables: tuple[str, ...]
    migrate: "Callable[[Database, Txn], int] | None" = None
    """This takes an older store one bounded step on, and returns the format that it then has."""
    added_in: Mapping[str, int] = field(default_factory=dict)
    """The format that brought each later table. An older store lacks it until it is migrated."""


def is_damage(error: BaseException) -> bool:
    """Judge an error in an open store. There a bad size is more likely a key that is too long."""
    return isinstance(error, _DAMAGE) and not isinstance(error, lmdb.BadValsizeError)


def map_size_for(byte_caps: int) -> int:
    """Allow ample address space, which takes no disk, since a map with readers cannot grow."""
    return 64 * 2**30 + min(4 * byte_caps, 2**44)


class Database:
    """Open a store once in a process, after any fork. Writing needs the root's lock.

    Opening it for writing migrates an older format.
    """

    def __init__(
        self,
        root: Path,
        schema: Schema,
        map_bytes: int = map_size_for(0),
        *,
        fsync: bool = True,
        readonly: bool = False,
        readahead: bool = False,
    ) -> None:
        self.schema = schema
        self.path = root / schema.name
        self.data_file = self.path / DATA_FILE
        self.after_commit: list[Callable[[], object]] = []
        """Each of these callbacks ends a shared snapshot."""
        try:
            if not self.exists(root, schema):
                if readonly:
                    raise StoreError(f"{root} holds no {schema.name} store")
                self._create()
            self._open(map_bytes, fsync, readonly, readahead)
        except OSError as error:
            raise StoreError(f"cannot open {self.path}: {error.strerror}") from None
        except _DAMAGE as error:
            raise self._damaged(str(error).removeprefix(f"{self.path}: ")) from None
        except lmdb.Error as error:
            cause = str(error).removeprefix(f"{self.path}: ")
            raise StoreError(f"cannot open {self.path}: {cause}") from None
        if not readonly:
            with suppress(lmdb.Error):  # on a full disk it is still read; each write tries again
                self._migrate()

    @staticmethod
    def exists(root: Path, schema: Schema) -> bool:
        return (root / schema.name / DATA_FILE).exists()

    def _create(self) -> None:
        # It is built aside and renamed, so that a data file without a format is always damage.
        self.path.mkdir(mode=0o700, exist_ok=True)
        draft = self.path / f"{DATA_FILE}.new"
        draft.unlink(missing_ok=True)
        with (
            lmdb.open(str(draft), subdir=False, lock=False, mode=0o700, max_dbs=MAX_TABLES) as env,
            env.begin(write=True) as txn,
        ):
            txn.put(b"format", b"%d" % self.schema.version, db=env.open_db(b"meta", txn))
            for name in self.schema.tables:
                env.open_db(name.encode(), txn)
        draft.rename(self.data_file)
        sync_directory(self.path)
        sync_directory(self.path.parent)

    def _open(self, map_bytes: int, fsync: bool, readonly: bool, readahead: bool) -> None:
        if not self.file_bytes():
            raise self._damaged("its data file is empty")
        self.env = lmdb.open(
            str(self.path),
            map_size=map_bytes,
            readonly=readonly,
            metasync=fsync,
            mode=0o700,
            readahead=readahead,
            max_dbs=MAX_TABLES,
            max_spare_txns=2,
        )
        try:
            self._page_bytes = self.env.stat()["psize"]
            self._check_length()
            self.meta = self.env.open_db(b"meta", create=False)
            self.format = self._check_format()
            self.tables = {
                name: self.env.open_db(name.encode(), create=False)
                for name in self.schema.tables
                if self.schema.added_in.get(name, 1) <= self.format
            }
            self.env.reader_check()
        except BaseException:
            self.env.close()
            raise

    def _check_length(self) -> None:
        """Touching a mapped page past the end of the file would kill the process with SIGBUS."""
        # A healthy file is short too when its last pages are free. `pad` makes that rare, so it can
        # afford the slow, full check. The snapshot keeps a live writer off the pages being checked.
        with self.read():
            if self.reached_bytes() > self.file_bytes() and page_faults(self.data_file):
                raise self._damaged("its data file is cut short")

    def _check_format(self) -> int:
        with self.read() as txn:
            found = txn.get(b"format", b"", self.meta)
            has_our_tables = all(txn.get(name.encode()) for name in self.schema.tables)
        if not found.isdigit() or not int(found):
            raise self._damaged("it states no known format version")
        if int(found) > self.schema.version:
            # A store does not state its kind, and the other kind's format may be the higher.
            otherwise = f", or if it is not a {self.schema.name} store, restore it from a backup"
            raise StoreError(
                f"{self.path} has format {int(found)}, newer than the {self.schema.version} "
                f"that this tcchat reads: upgrade tcchat{'' if has_our_tables else otherwise}. "
                "Nothing was changed"
            )
        return int(found)

    @property
    def is_migrated(self) -> bool:
        return self.format == self.schema.version

    def _migrate(self) -> None:
        while not self.is_migrated:
            assert self.schema.migrate is not None
            for name in sorted(self.schema.added_in.keys() - self.tables.keys()):
                # Make a new dict, because other threads may be walking the old one.
                self.tables = self.tables | {name: self.env.open_db(name.encode())}
            with self.env.begin(write=True) as txn:
                reached = self.schema.migrate(self, txn)
                txn.put(b"format", b"%d" % reached, db=self.meta)
            self.format = reached

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(
            f"{self.path} is damaged or is not a tcchat store ({cause}): "
            "restore it from a backup. Nothing was changed"
        )

    def read(self) -> Txn:
        """Return a snapshot for `with`. Never hold one across an await: it pins freed pages."""
        return self.env.begin()

    def write(self) -> Txn:
        self._migrate()
        return self.env.begin(write=True)

    def end_snapshots(self) -> None:
        """The daemon's writer calls it after each commit, before anything else hears of that."""
        for end in self.after_commit:
            end()

    @property
    def map_bytes(self) -> int:
        return self.env.info()["map_size"]

    def enlarge_map(self, map_bytes: int) -> None:
        """Call this only while no transaction is open."""
        if map_bytes > self.map_bytes:
            self.env.set_mapsize(map_bytes)

    def used_bytes(self, txn: Txn) -> int:
        """Return the size of the data file less its free pages."""
        stats = map(txn.stat, (self.meta, *self.tables.values()))
        return sum(map(sum, map(_page_counts, stats))) * self._page_bytes

    def stale_reader(self) -> int | None:
        """Return the id of another process whose snapshot keeps freed pages from being reused."""
        last = self.env.info()["last_txnid"]
        for pid, _, txnid in map(str.split, self.env.readers().splitlines()[1:]):
            if txnid.isdigit() and int(txnid) < last - 1 and int(pid) != os.getpid():
                return int(pid)
        return None

    def pad(self) -> None:
        """Lengthen the file over free pages that LMDB never wrote. No write may be under way."""
        with suppress(OSError):
            if (reached := self.reached_bytes()) > self.file_bytes():
                os.truncate(self.data_file, reached)

    def reached_bytes(self) -> int:
        return (self.env.info()["last_pgno"] + 1) * self._page_bytes

    def file_bytes(self) -> int:
        return self.data_file.stat().st_size

    def close(self) -> None:
        self.env.close()


def recache(root: Path, schema: Schema) -> None:
    """Cache a store afresh after a bulk write. This process must have closed it."""
    with suppress(OSError):
        uncache(root / schema.name / DATA_FILE)
        prefetch(root / schema.name / DATA_FILE)


class Reading(Generic[T]):
    """A store's tables, seen through one transaction. Leaving its `with` ends the transaction."""

    __slots__ = ("tables", "txn")

    def __init__(self, tables: T, txn: Txn) -> None:
        self.tables = tables
        self.txn = txn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.txn.abort()
        # An ended transaction keeps one of LMDB's 126 reader slots until nothing refers to it.
        del self.txn


def overwrite(txn: Txn, table: Table, key: bytes, value: bytes) -> bytes:
    """Return the old value, of which nothing stays.

    A plain put may shorten a long value in place, and then its end remains, even in a backup.
    """
    old = txn.pop(key, table)
    txn.put(key, value, db=table)
    return old or b""


def scan(
    txn: Txn, table: Table, prefix: bytes = b"", start: bytes = b""
) -> Iterator[tuple[bytes, bytes]]:
    """Yield the entries whose keys begin with `prefix`, in order, from the key `start` on."""
    cursor = txn.cursor(table)
    if cursor.set_range(max(prefix, start)):
        for key, value in cursor:
            if not key.startswith(prefix):
                return
            yield key, value


def scan_back(
    txn: Txn, table: Table, prefix: bytes = b"", below: bytes | None = None
) -> Iterator[tuple[bytes, bytes]]:
    """Yield the entries whose keys begin with `prefix` and sort under `below`, last first."""
    cursor = txn.cursor(table)
    end = prefix.ljust(_MAX_KEY + 1, b"\xff")
    if below is not None and below < end:
        end = below
    if cursor.prev() if cursor.set_range(end) else cursor.last():
        for key, value in cursor.iterprev():
            if not key.startswith(prefix):
                return
            yield key, value
