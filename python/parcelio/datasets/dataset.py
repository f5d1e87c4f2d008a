"""A dataset, open for reading as Arrow or NumPy."""

import contextlib
import contextvars
import operator
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from parcelio import fs
from parcelio.arrow.numpy import rows_of
from parcelio.datasets import lineage
from parcelio.datasets.arrow_reader import ArrowReader
from parcelio.datasets.info import DatasetInfo, Partitions, with_partitions
from parcelio.datasets.manifest import leased_info
from parcelio.datasets.plan import check_numbers, plan_of
from parcelio.datasets.reads import note_read
from parcelio.errors import InputError
from parcelio.schema import Column, Schema

_sources: contextvars.ContextVar[list[DatasetInfo] | None] = contextvars.ContextVar("sources", default=None)


class RowIndexError(InputError, IndexError):
    """A dataset has no row with that number."""


def open(path: fs.Path, version: str | None = None, partitions: Partitions | None = None) -> "Dataset":  # noqa: A001
    """Opens the dataset at `path`, by reading its manifest. It stays readable whatever is written later.

    Args:
      path: a directory, on a local disk or in a bucket.
      version: the id or the tag of a version. By default, the one that is current now.
      partitions: the names of those to read, or a function that says of a name whether to. By default, all.
    """
    return Dataset(with_partitions([leased_info(path, version)], partitions)[0], version is None)


@contextlib.contextmanager
def noting_sources(sources: list[DatasetInfo]) -> Iterator[None]:
    """Adds to `sources` the datasets that were opened as current, and whose rows are read within the block."""
    token = _sources.set(sources)
    try:
        yield
    finally:
        _sources.reset(token)


class Dataset:
    """The rows of one version. Every byte is checked as it is read.

    It is a PyTorch `Dataset`, a Grain source and an Arrow stream. It can be pickled, forked and shared by threads.
    """

    def __init__(self, info: DatasetInfo, was_current: bool = False) -> None:
        self.info = info
        self._was_current = was_current
        self._rows = info.rows
        self._of_thread = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.info, self._was_current)

    def __repr__(self) -> str:
        return f"parcelio.Dataset({self.info.path!r}, version={self.version!r}, rows={len(self)})"

    def __len__(self) -> int:
        return self._rows

    @property
    def schema(self) -> Schema:
        """Its fields. `schema.arrow` is the Arrow schema of its batches."""
        return self.info.schema

    @property
    def version(self) -> str:
        """The id of the version that is read."""
        return self.info.version

    @property
    def partitions(self) -> list[str]:
        """Their names, in the order of the rows. Rows that were written without one are in ""."""
        return list(self.info.partitions)

    def batches(
        self,
        batch_size: int = 1024,
        *,
        columns: Sequence[Column] | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        num_shards: int = 1,
        shard_index: int = 0,
        shuffle_window: int | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """One epoch, with the rows and in the order that `tfparcel.read_dataset` gives for the same arguments.

        A few batches are decoded ahead, on a spare core.

        Args:
          batch_size: the rows in each batch but the last.
          columns: the columns to read; the others' bytes are skipped. A tuple of keys reaches into a struct.
          shuffle: give the rows in a random order.
          seed: makes the order repeatable. Without one, each epoch has a new order.
          num_shards: into how many equal shares to divide the rows, one for each worker.
          shard_index: which of them to read.
          shuffle_window: about how many rows are held and mixed at a time. By default, 64 MiB of them.
        """
        check_numbers(batch_size, num_shards, shard_index, shuffle_window)
        schema = self._to_read(columns)
        share = {"num_shards": num_shards, "shard_index": shard_index}
        plan = plan_of([self.info], schema, None, shuffle=shuffle, shuffle_window=shuffle_window, **share)
        seed = secrets.randbits(63) if seed is None else operator.index(seed) % 2**63
        return self._noted(ArrowReader(schema, plan, seed).batches(batch_size))

    def rows(
        self, start: int, stop: int, batch_size: int | None = None, *, columns: Sequence[Column] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Rows `start` to `stop`, in order. Without `batch_size` each batch is a block, whose bytes are bounded."""
        check_numbers(1 if batch_size is None else batch_size)
        schema = self._to_read(columns)
        reader = ArrowReader(schema, plan_of([self.info], schema, range(len(self))[start:stop]))
        return self._noted(reader.batches(batch_size))

    def take(self, indices: Any, columns: Sequence[Column] | None = None) -> pa.RecordBatch:
        """The rows with those numbers, in the order asked. A negative number counts from the end.

        The first call that meets a block reads all of it. From a local disk's page cache, later calls read and check
        only their rows' bytes.
        """
        rows = np.asarray(indices)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise InputError(f"indices must be a list of whole numbers, but are {rows.dtype} of shape {rows.shape}")
        if not rows.size:
            return pa.RecordBatch.from_pylist([], self.schema.select(columns).arrow)
        for extreme in (int(rows.min()), int(rows.max())):
            if not -len(self) <= extreme < len(self):
                raise RowIndexError(f"{self.info.path} has {len(self)} rows, so there is no row {extreme}")
        self._note()
        return self._taker(columns).take(rows.astype(np.int64) % len(self))

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One row, as a dict of NumPy values. A list of lists is a Python list of arrays."""
        return self.__getitems__([operator.index(index)])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """Several rows at once, which is how PyTorch's DataLoader asks for a batch."""
        return rows_of(self.take(indices))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """All rows, in order, for pyarrow, DuckDB, Polars and pandas."""
        stream = pa.RecordBatchReader.from_batches(self.schema.arrow, self.rows(0, len(self)))
        return stream.__arrow_c_stream__(requested_schema)

    def _to_read(self, columns: Sequence[Column] | None) -> Schema:
        schema = self.schema.select(columns)
        lineage.require_alike([self.info], {str(field.keys[0]) for field in schema if field.keys})
        note_read(self.info)
        return schema

    def _noted(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """A generator, which holds this dataset and so its lease."""
        self._note()
        for batch in batches:
            self._note()
            yield batch

    def _note(self) -> None:
        sources = _sources.get()
        if sources is not None and self._was_current and not any(source is self.info for source in sources):
            sources.append(self.info)

    def _taker(self, columns: Sequence[Column] | None) -> ArrowReader:
        """Each thread keeps its last, with the indexes that it has read. A forked process starts afresh."""
        key = os.getpid(), columns if columns is None or isinstance(columns, str) else tuple(columns)
        if getattr(self._of_thread, "key", None) != key:
            schema = self._to_read(columns)
            self._of_thread.reader = ArrowReader(schema, plan_of([self.info], schema))
            self._of_thread.key = key
        reader: ArrowReader = self._of_thread.reader
        return reader
