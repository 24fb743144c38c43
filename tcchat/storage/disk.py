"""What a root takes of its disk, and of the page cache."""

import ctypes
import errno
import os
from contextlib import suppress
from pathlib import Path

DATA_FILE = "data.mdb"

_BLOCK_BYTES = 512
_READ_AHEAD_BYTES = 128 * 1024
_KEEP_SIZE = 1

_libc = ctypes.CDLL(None, use_errno=True)


def file_bytes(path: Path) -> int:
    """Return the file's length, or more if blocks are allocated past its end."""
    stat = path.stat()
    return max(stat.st_size, stat.st_blocks * _BLOCK_BYTES)


def taken_bytes(root: Path) -> int:
    """Return what the stores take, with their reserves and the search index."""
    total = 0
    for data_file in root.glob(f"*/{DATA_FILE}"):
        for directory, _, names in os.walk(data_file.parent):
            for name in names:
                with suppress(FileNotFoundError):  # the index merges its files
                    total += file_bytes(Path(directory, name))
    return total


def free_bytes(path: Path) -> int:
    stat = os.statvfs(path)
    return stat.f_bavail * stat.f_frsize


def room_bytes(store: Path, bound: int) -> int:
    """Return how much more a store may take, which is negative past `bound`. 0 is no bound."""
    free = free_bytes(store)
    return min(free, bound - taken_bytes(store.parent)) if bound else free


def spare_bytes(store: Path, bound: int) -> int:
    """Return how much the store's data file can grow, counting its reserve."""
    reserve = file_bytes(store / DATA_FILE) - (store / DATA_FILE).stat().st_size
    return reserve + max(0, room_bytes(store, bound))


def allocate(path: Path, end: int) -> None:
    """Take the blocks up to `end` without lengthening the file, where the file system can."""
    with path.open("r+b") as file:
        start = os.fstat(file.fileno()).st_size
        span = ctypes.c_int64(start), ctypes.c_int64(end - start)
        failed = end > start and _libc.fallocate(file.fileno(), _KEEP_SIZE, *span)
        if failed and (code := ctypes.get_errno()) != errno.EOPNOTSUPP:
            raise OSError(code, os.strerror(code))


def prefetch(path: Path) -> bool:
    """Cache a file in one pass, if it fits: walking its pages from the disk is far slower.

    In small pieces, since the kernel's own read-ahead makes large folios. With those, every page
    that a commit writes costs about twice as much.
    """
    size = path.stat().st_size
    if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2:
        return False
    with path.open("rb") as file:
        for start in range(0, size, _READ_AHEAD_BYTES):
            os.posix_fadvise(file.fileno(), start, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
    return True


def uncache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
