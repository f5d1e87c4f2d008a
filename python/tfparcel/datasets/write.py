"""Writes a dataset or one partition of it, which is committed whole or not at all."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

import parcelio
from parcelio import fs, interrupts
from parcelio.datasets import Shard
from parcelio.datasets.changes import AS_BEFORE, Keep, Write
from parcelio.datasets.dataset import noting_sources
from parcelio.datasets.info import SHARD_BYTES
from parcelio.datasets.writing import write_tables
from parcelio.errors import InputError
from parcelio.schema import Column
from parcelio.store import Attempt
from tfparcel._compat.composites import CompositeTensor
from tfparcel.data.native import sources_of
from tfparcel.datasets.info import DatasetInfo, with_spec
from tfparcel.datasets.shard_writer import ShardWriter
from tfparcel.errors import as_tensorflow_errors
from tfparcel.specs import Layout, batch_spec_of, layout_of, nests
from tfparcel.specs.batches import with_any_rows


@as_tensorflow_errors()
def write_dataset(
    batches: tf.data.Dataset | Iterable[Any],
    path: fs.Path,
    *,
    spec: Any = None,
    compression: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    keep: int | None = 2,
    shard_bytes: int = SHARD_BYTES,
    partition: str | None = None,
    defaults: Mapping[Column, Any] | None = None,
    overwrite: bool = False,
) -> DatasetInfo:
    """Stores `batches` as the new version of the dataset at `path`. Until that is done, readers get the old one.

    Args:
      batches: a tf.data.Dataset of batches, any iterable of batches, or one batch. They may have any numbers of rows.
        Arrow tables and DataFrames are batches too.
      path: a directory, on a local disk, in a bucket, or on any file system that tf.io.gfile knows.
      spec: what each batch must match. By default, the dataset's element spec or the first batch's spec. An empty
        iterable needs it.
      compression: "zstd", "snappy" or "zlib" for every column that it shrinks. By default, zstd where it pays.
      metadata: anything that JSON can hold, to be kept with the rows.
      keep: how many versions to keep, or None for all. The commands then keep as many.
      shard_bytes: the size past which the next shard file is started. By default, 256 MiB.
      partition: add or replace only the partition of this name, and keep the others.
      defaults: for columns that older partitions lack, the value that those rows get.
      overwrite: consent to discard named partitions, or to write into a folder of other files.
    """
    if not tf.executing_eagerly():
        raise InputError("write_dataset runs in eager mode, not inside a tf.function")
    sources: list[parcelio.datasets.DatasetInfo] = []
    sources += sources_of(batches) if isinstance(batches, tf.data.Dataset) else []
    settings = Write(partition, defaults, compression, metadata, keep, overwrite=overwrite, sources=sources)
    with noting_sources(sources):
        return _write(batches, path, settings, spec, shard_bytes)


def _write(batches: Any, path: fs.Path, settings: Write, spec: Any, shard_bytes: int) -> DatasetInfo:
    is_dataset = isinstance(batches, tf.data.Dataset)
    if isinstance(batches, tf.data.Dataset):
        if batches.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise InputError("the dataset never ends; write it before `repeat`, or cut it with `take`")
        spec = batches.element_spec if spec is None else spec
        known = spec
    else:
        first, batches = _peeked(iter([batches] if _is_one_batch(batches) else batches))
        if first and _is_table(first[0]):
            schema = None if spec is None else _layout(spec).schema
            return with_spec(write_tables(batches, path, settings, schema, shard_bytes))
        if spec is None and not first:
            raise InputError("there are no batches to take the spec from; pass spec= to write a dataset of no rows")
        known = batch_spec_of(first.pop()) if spec is None else spec
        del first

    with settings.begin(path, _layout(known).schema) as attempt:
        writer = ShardWriter(attempt.directory, spec, settings.compression, shard_bytes=shard_bytes)
        if is_dataset and writer.layout:
            for components in _flattened(batches, writer.layout):
                writer.write_components(components)
        else:
            for batch in batches:
                writer.write(batch)
        shards, layout = writer.close(), _layout(writer.spec)
        return with_spec(settings.commit(attempt, shards, layout.schema, layout.rows.fingerprint))


@as_tensorflow_errors()
def begin_dataset(path: fs.Path, *, partition: str | None = None, overwrite: bool = False) -> Attempt:
    """Starts a write whose shards ShardWriters put in `attempt.directory`."""
    return Write(partition, overwrite=overwrite).begin(path)


@as_tensorflow_errors()
def commit_dataset(
    attempt: Attempt,
    shards: Sequence[Shard],
    spec: Any,
    *,
    compression: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    keep: Keep = AS_BEFORE,
    partition: str | None = None,
    defaults: Mapping[Column, Any] | None = None,
    check: Callable[[parcelio.datasets.DatasetInfo | None], None] | None = None,
    overwrite: bool = False,
) -> DatasetInfo:
    """Makes `shards`, in order, the current version or one partition of it. It is safe to repeat.

    Other files of the attempt are deleted. `check` gets the version that is about to be changed, or None, and raises to
    refuse; if another commit comes first, it gets that one. The other arguments are those of `write_dataset`.
    """
    settings, layout = Write(partition, defaults, compression, metadata, keep, check, overwrite), _layout(spec)
    return with_spec(settings.commit(attempt, shards, layout.schema, layout.rows.fingerprint))


def _layout(spec: Any) -> Layout:
    return layout_of(with_any_rows(spec))


def _peeked(batches: Iterator[Any]) -> tuple[list[Any], Iterator[Any]]:
    """The first of `batches`, if there is one, and all of them."""
    first = list(itertools.islice(batches, 1))
    return first, itertools.chain(iter(first.copy()), batches)


def _is_table(batch: Any) -> bool:
    return hasattr(batch, "__arrow_c_stream__")


def _is_one_batch(batches: Any) -> bool:
    """These can be iterated, but would give keys, columns or single rows."""
    if _is_table(batches) or nests.is_namedtuple(batches):
        return True
    return isinstance(batches, Mapping | tf.Tensor | np.ndarray | CompositeTensor) and not hasattr(batches, "__next__")


@interrupts.held()
def _flattened(batches: Any, layout: Layout) -> tf.data.Dataset:
    """Flattens in the graph, which spares Python from building every batch only to take it apart."""
    spread = type(batches.element_spec) is tuple  # tf.data passes a tuple as several arguments

    @tf.autograph.experimental.do_not_convert
    def flatten(*parts: Any) -> tuple[tf.Tensor, ...]:
        return tuple(layout.flatten(parts if spread else parts[0], "the dataset's element"))

    return batches.map(flatten)
