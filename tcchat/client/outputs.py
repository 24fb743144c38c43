"""A task's output, which may be too long to post: then it is cut, and kept whole in a file."""

import os
import socket
from contextlib import suppress
from typing import IO

from tcchat.client.records import Task
from tcchat.client.sending import MAX_BODY_BYTES

_END_BYTES = 512 * 1024
_MAX_CHARACTER_BYTES = 4


class Output:
    """Only as much as a server could take stays in memory. The rest goes to the file."""

    def __init__(self, task: Task) -> None:
        self.size = 0
        self.start = bytearray()
        self._end = bytearray()
        self._task = task
        self._file: IO[bytes] | None = None
        self._fault = ""
        """This says why the file could not be written, if it could not."""

    def write(self, data: bytes) -> None:
        if self._file or self.size + len(data) > MAX_BODY_BYTES:
            self._store(data)
        self.size += len(data)
        self.start += data[: MAX_BODY_BYTES - len(self.start)]
        self._end += data[-_END_BYTES:]
        del self._end[:-_END_BYTES]

    def keep(self) -> None:
        """Finish the file, so that an answer can name it."""
        if not (self._file and self._file.closed):
            self._store(b"", is_last=True)

    def discard(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()
            with suppress(OSError):
                os.unlink(file.name)

    def _store(self, data: bytes, is_last: bool = False) -> None:
        """A full disk must not fail a task that has succeeded, so the answer reports it instead."""
        if self._fault:
            return
        try:
            if self._file is None:
                self._file = _new_file(self._task)
                self._file.write(self.start)
            self._file.write(data)
            if is_last:
                self._file.flush()
                os.fsync(self._file.fileno())
                self._file.close()
        except OSError as error:
            self._fault = error.strerror or str(error)
            self.discard()

    def cut_to(self, limit: int) -> tuple[str, bytes | None]:
        """Return a line that says what was cut, and a body that has it between start and end."""
        spare = limit - len(self._marker(self.size))
        if spare < 2 * _MAX_CHARACTER_BYTES:
            return self._notice(self.size), None
        end = self._end[_boundary(self._end, max(0, len(self._end) - spare // 2), 1) :]
        start = self.start[: _boundary(self.start, spare - len(end), -1)]
        cut = self.size - len(start) - len(end)
        return self._notice(cut), bytes(start + self._marker(cut) + end)

    def _marker(self, cut: int) -> bytes:
        return f"\n[{self._notice(cut)}]\n".encode(errors="replace")

    def _notice(self, cut: int) -> str:
        notice = f"{cut} of the output's {self.size} bytes were cut. The whole"
        if self._file is None:
            return f"{notice} could not be kept: {self._fault}"
        return f"{notice} is on {socket.gethostname()} in {self._file.name}"


def _new_file(task: Task) -> IO[bytes]:
    """Create a file that only this user can open."""
    from tempfile import NamedTemporaryFile  # These are slow to import, and seldom needed.

    from tcchat.client import directories

    try:
        (directory := directories.for_state() / "outputs").mkdir(mode=0o700, exist_ok=True)
        directories.remove_old_files(directory)
        return NamedTemporaryFile(prefix=f"{task.seq}-", dir=directory, delete=False)
    except (OSError, RuntimeError):  # A service's user may have no home to write in.
        return NamedTemporaryFile(prefix=f"tcchat-{task.seq}-", delete=False)


def _boundary(data: bytearray, index: int, step: int) -> int:
    """Move an index off the middle of a UTF-8 character, so that cut text is still text."""
    for each in range(index, index + step * _MAX_CHARACTER_BYTES, step):
        if data[each] & 0xC0 != 0x80:
            return each
    return index
