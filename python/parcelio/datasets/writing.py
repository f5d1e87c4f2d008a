"""Writes Arrow data as a dataset, or as one partition of it."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from parcelio import fs
from parcelio.datasets.changes import Write
from parcelio.datasets.dataset import noting_sources
from parcelio.datasets.info import SHARD_BYTES, DatasetInfo
from parcelio.datasets.manifest import dataset_info
from parcelio.datasets.shard_writer import ShardWriter
from parcelio.errors import InputError, NotFoundError
from parcelio.schema import Column, Schema, compiled
from parcelio.schema.components import RowError
from parcelio.schema.tables import tables_of

# A table is taken in slices, so that what is copied on the way stays small and shards keep their size.
_SLICE_BYTES = 8 << 20
_SLICE_ROWS = 1024
_SLICE_BYTES_A_COLUMN = 16 << 10  # Each column of a slice has a fixed cost.


def write(
    data: Any,
    path: fs.Path,
    partition: str | None = None,
    *,
    schema: Schema | None = None,
    defaults: Mapping[Column, Any] | None = None,
    compression: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    keep: int | None = 2,
    shard_bytes: int = SHARD_BYTES,
    overwrite: bool = False,
) -> DatasetInfo:
    """Stores `data` as the new version of the dataset at `path`. Until that is done, readers get the old one.

    Lists become ragged tensors, and structs dicts. In a table, a column with nulls becomes lists of one value or none.
    In a stream, the first batch decides that. A DataFrame's index becomes columns, under pyarrow's names such as
    `__index_level_0__`, unless it is an unnamed `RangeIndex`.

    Args:
      data: a pyarrow Table or RecordBatch, a DataFrame, any Arrow stream, or an iterable of tables or batches.
      path: a directory, on a local disk or in a bucket.
      partition: add or replace only the partition of this name, and keep the others.
      schema: what to store the columns as. By default it follows their types.
      defaults: for columns that older partitions lack, the value that those rows get.
      compression: "zstd", "snappy" or "zlib" for every column that it shrinks. By default, zstd where it pays.
      metadata: anything that JSON can hold, to be kept with the rows.
      keep: how many versions to keep, or None for all.
      shard_bytes: the size past which the next shard file is started.
      overwrite: consent to discard named partitions, or to write into a folder of other files.
    """
    sources: list[DatasetInfo] = []
    settings = Write(partition, defaults, compression, metadata, keep, overwrite=overwrite, sources=sources)
    with noting_sources(sources):
        return write_tables(data, path, settings, schema, shard_bytes)


def write_tables(
    data: Any, path: fs.Path, settings: Write, schema: Schema | None = None, shard_bytes: int = SHARD_BYTES
) -> DatasetInfo:
    """`write`, with its options as one value."""
    schema, tables = tables_of(data, schema, lambda: None if settings.partition is None else _existing_schema(path))
    if not schema.fields:
        raise InputError("a batch needs at least one column, or it has no number of rows")
    fingerprint = compiled.row_fingerprints(schema.spec_json.encode())[0]
    with settings.begin(path, schema) as attempt:
        with ShardWriter(attempt.directory, schema, fingerprint, settings.compression, shard_bytes) as writer:
            written = 0
            for table in tables:
                written = _write_slices(writer, table, written, shard_bytes)
            shards = writer.close()
        return settings.commit(attempt, shards, writer.schema, fingerprint)


def _existing_schema(path: fs.Path) -> Schema | None:
    try:
        return dataset_info(path).schema
    except NotFoundError:
        return None


def _write_slices(writer: ShardWriter, table: pa.Table | pa.RecordBatch, written: int, shard_bytes: int) -> int:
    """Returns how many rows have been written then."""
    size = max(_SLICE_BYTES, _SLICE_BYTES_A_COLUMN * table.num_columns)
    rows = max(min(size, shard_bytes) * table.num_rows // max(table.nbytes, 1), 1)
    step = rows - rows % _SLICE_ROWS or rows
    for start in range(0, table.num_rows, step):
        try:
            writer.write(table.slice(start, step))
        except RowError as error:
            raise RowError(written + start + error.row, error.problem) from None
    return int(written + table.num_rows)
