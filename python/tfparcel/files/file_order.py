"""What the sources of every format are told: which rows to give, in what order and in what batches."""

import dataclasses
import hashlib
import posixpath
import secrets
import warnings
from typing import Any

import numpy as np
import tensorflow as tf

from parcelio import bridge, fs
from parcelio.datasets import dataset_info
from parcelio.files.decode.opening import open_file
from parcelio.files.discover.inputs import InputFile
from tfparcel.data.native import seeds_of
from tfparcel.files.shares import Share, rows_in

_WINDOW_BYTES = 64 << 20
# The batches in the making keep the window before this one alive, so a reader holds up to twice as much.
_MAX_WINDOW_BYTES = 192 << 20
_SAMPLE_BYTES = 4 << 10
_SAMPLES = 1024  # Of all files together, but each has at least its two ends.


@dataclasses.dataclass(frozen=True)
class FileOrder:
    """The files, a worker's share of them, and how their rows are shuffled and batched."""

    files: list[InputFile]
    share: Share
    batch_size: int
    drop_remainder: bool
    shuffle_window: int | None
    seed: int | None
    split_files: bool

    @property
    def is_remote(self) -> bool:
        return not all(fs.is_local(file.path) for file in self.files)

    @property
    def static_rows(self) -> int | None:
        return self.batch_size if self.drop_remainder else None

    @property
    def _window(self) -> int:
        return int(self.shuffle_window or 2**62) if self.share.is_shuffled else 0

    def arguments(self, pieces: np.ndarray, lanes: int, read_ahead: int) -> dict[str, Any]:
        """The inputs and attrs that the ops share. tf_ops/tf/sources/tfrecords.cc describes them."""
        shuffled = self.share.is_shuffled
        return {
            "pieces": pieces,
            "batch_size": self.batch_size,
            **seeds_of(self.seed if shuffled else 0),
            "epoch_key": secrets.randbits(63),
            "shuffle_window": self._window,
            "window_bytes": _MAX_WINDOW_BYTES if self.shuffle_window else _WINDOW_BYTES,
            "identity": self._identity(pieces, lanes),
            "contents": _contents(self.files),
            "drop_remainder": self.drop_remainder,
            "from_graph": not tf.executing_eagerly(),
            "is_remote": self.is_remote,
            "lanes": lanes,
            "read_ahead": 0 if shuffled else read_ahead,
        }

    def whole_pieces(
        self, sizes: np.ndarray, rows: np.ndarray | None, lanes: int, read_ahead: int, first: int
    ) -> dict[str, Any]:
        """As `arguments`, for pieces that cannot be cut, given the bytes of each and, if known, its rows.

        They are numbered from `first`. A checkpoint of the first releases finishes its epoch in those from 0.
        """
        pieces = np.stack([np.arange(len(sizes))] * 3, axis=1)
        table = former = self.share.piece_table(pieces, sizes, np.zeros(len(sizes), bool))
        more: dict[str, Any] = {}
        if rows is not None and self.drop_remainder and self.share.count > 1:
            table = self.share.even_table(pieces, rows)
            more["batches"] = int(rows.sum()) // self.share.count // self.batch_size
        elif rows is not None:
            full, rest = divmod(rows_in(table, rows[table[:, 1]]), self.batch_size)
            more["batches"] = full + (rest > 0 and not self.drop_remainder)
        if first or table is not former:
            more |= {"former_identity": self._identity(former, lanes), "former_pieces": former.ravel().tolist()}
        return self.arguments(table + np.array([0, first, 0, 0, 0]), lanes, read_ahead) | more

    def _identity(self, pieces: np.ndarray, lanes: int) -> int:
        # Without their folders, so that a checkpoint outlasts a move of the files.
        names = [(posixpath.basename(file.path), file.size, file.values) for file in self.files]
        digest = hashlib.sha256(ascii([names, self._window, lanes]).encode() + pieces.tobytes())
        return int.from_bytes(digest.digest()[:7], "little")


def _contents(files: list[InputFile]) -> int:
    """A digest that tells these files from others of the same names and sizes, and that a copy of them has too."""
    digest = hashlib.sha256()
    for file in files:
        if file.is_dataset:
            digest.update(dataset_info(file.path).version.encode())
        elif file.etag:
            digest.update(file.etag.encode())
        else:
            count = min(max(_SAMPLES // len(files), 2), file.size // _SAMPLE_BYTES + 2)
            with open_file(file) as opened:
                for index in range(count):
                    opened.seek(max(file.size - _SAMPLE_BYTES, 0) * index // (count - 1))
                    digest.update(opened.read(_SAMPLE_BYTES))
    return int.from_bytes(digest.digest()[:7], "little")


@bridge.operation
def warn(text: bytes) -> None:
    warnings.warn(text.decode(), stacklevel=1)
