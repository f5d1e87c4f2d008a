"""Opens a listed file, and makes sure that every byte read is of the file as it was listed."""

import contextlib
import errno
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from parcelio import fs
from parcelio.errors import FailedPreconditionError
from parcelio.files.discover.input_file import InputFile
from parcelio.fs.local import os_errors
from parcelio.printing import printable


@contextlib.contextmanager
def open_file(file: InputFile) -> Iterator[BinaryIO]:
    with fs.open_read(file.path) as opened:
        if fs.is_local(file.path):
            yield io.BufferedReader(_Positioned(opened, file))
            return
        # A bucket's file itself refuses an object that changes between its requests.
        if opened.seek(0, os.SEEK_END) != file.size:
            raise _replaced(file.path)
        if file.etag:
            check_etag(opened, file.path, file.etag)
        elif fs.require(file.path).modified != file.modified:
            raise _replaced(file.path)
        opened.seek(0)
        yield opened


@contextlib.contextmanager
def open_for_arrow(file: InputFile, opened: BinaryIO) -> Iterator[tuple[Any, Callable[[], None]]]:
    """A file that Arrow reads without Python if it is local, and a check to call before its bytes are used.

    `opened` is what `open_file` gave. Each of its reads takes the GIL, and makes one more copy.
    """
    if not fs.is_local(file.path):
        yield opened, lambda: None
        return
    with os_errors(file.path):
        native = pa.OSFile(os.fsencode(opened.name))
    with native:
        check = functools.partial(_check_unchanged, native.fileno(), file)
        try:
            yield native, check
        except Exception as error:
            check()  # A file that is being written looks damaged.
            if getattr(error, "errno", None) in (None, errno.EINVAL):  # Arrow's own, or an offset that is no offset.
                raise
            with os_errors(file.path):
                raise
        check()


def _check_unchanged(descriptor: int, file: InputFile) -> None:
    with os_errors(file.path):
        found = os.fstat(descriptor)
    if (found.st_size, found.st_mtime) != (file.size, file.modified):
        raise _replaced(file.path)


def check_etag(opened: object, path: str, etag: str) -> None:
    """Azure quotes the ETag of an object, but not in a listing."""
    if getattr(opened, "etag", etag).strip('"') != etag.strip('"'):
        raise _replaced(path)


def _replaced(path: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        printable(f"{path} is not as it was when it was listed, so old and new rows would mix. Read it anew")
    )


class _Positioned(io.RawIOBase):
    """A local file with a position of its own, since a forked child shares that of the descriptor."""

    def __init__(self, opened: BinaryIO, file: InputFile) -> None:
        self.name, self._descriptor, self._file, self._position = opened.name, opened.fileno(), file, 0
        _check_unchanged(self._descriptor, file)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}[whence]
        if not 0 <= position < 1 << 62:
            raise OSError(f"there is no byte {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        with os_errors(self._file.path):
            size = os.preadv(self._descriptor, [buffer], self._position)
        # After the read, so that a file which is written in place gives none of its new bytes.
        _check_unchanged(self._descriptor, self._file)
        self._position += size
        return size
