"""Reads datasets, through a native tf.data source."""

import functools
import operator
import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from parcelio import fs
from parcelio.datasets import Partitions, lineage
from parcelio.datasets.info import with_partitions
from parcelio.datasets.plan import check_numbers, plan_of, schema_of_all
from parcelio.datasets.reads import note_read
from parcelio.errors import InputError
from parcelio.schema import Column
from tfparcel._compat.tf_data import has_global_seed
from tfparcel._native import ops
from tfparcel.data.native import native_dataset, note_sources, seed_of, sharded_once
from tfparcel.datasets import batch_specs
from tfparcel.datasets.info import DatasetInfo, leased_info
from tfparcel.errors import as_tensorflow_errors
from tfparcel.specs import layout_of, spec_from_json

_LEASES = "_tfparcel_leases"


@tf.autograph.experimental.do_not_convert
@as_tensorflow_errors()
def read_dataset(
    path: fs.Path | Sequence[fs.Path],
    batch_size: int = 1024,
    *,
    spec: Any = None,
    columns: Sequence[Column] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    drop_remainder: bool = False,
    num_shards: int = 1,
    shard_index: int = 0,
    start: int = 0,
    shuffle_window: int | None = None,
    version: str | None = None,
    partitions: Partitions | None = None,
    defaults: Mapping[Column, Any] | None = None,
) -> tf.data.Dataset:
    """The rows of one version, in batches. Every byte is checked as it is read.

    tf.data has no lists, so a stored list comes back as a tuple.

    Args:
      path: a dataset, or several, which are read as one. Their columns may differ as those of partitions may.
      batch_size: the rows in each batch but the last.
      spec: if given, the stored spec must match it. It also gives namedtuples their class.
      columns: the keys to read, of a dict. A tuple of keys reaches into nested dicts.
      shuffle: give the rows in a random order, another each epoch.
      seed: makes the orders repeatable.
      drop_remainder: leave out a last batch that is not full, which makes the number of rows static. All shares then
        have the same number of batches.
      num_shards: into how many equal shares to divide the rows, one for each worker.
      shard_index: which of them to read.
      start: the batch at which the series of epochs begins, counted over all of them. The first pass gives the rest of
        that epoch, and reads none of the earlier windows. Passes begin there until one has reached its end, and later
        ones are whole. `len` is that of a whole epoch.
      shuffle_window: about how many rows are held and mixed at a time. By default, 64 MiB of them.
      version: the id or the tag of a version. By default, the one that is current now.
      partitions: the names of those to read, or a function that says of a name whether to. By default, all.
      defaults: for dense columns that some of several datasets lack, the value that their rows get.
    """
    check_numbers(batch_size, num_shards, shard_index, shuffle_window)
    start = _checked_start(start, is_repeatable=not shuffle or seed is not None or has_global_seed())
    paths = [path] if isinstance(path, str | bytes | os.PathLike) else path
    infos = [leased_info(_without_star(one), version) for one in paths]
    if not infos:
        raise InputError("there are no paths to read")
    infos = with_partitions(infos, partitions)
    schema = schema_of_all(infos, columns, defaults)
    lineage.require_alike(infos, {str(field.keys[0]) for field in schema if field.keys})
    for info in infos:
        note_read(info)
    share = {"num_shards": num_shards, "shard_index": shard_index}
    plan = plan_of(infos, schema, None, shuffle=shuffle, shuffle_window=shuffle_window, **share)
    wanted = spec_from_json(schema.spec_json)
    if spec is not None:
        wanted = batch_specs.merged_spec(batch_specs.selected(spec, columns), wanted, f"the dataset {infos[0].path}")
    steps = sum(info.rows for info in infos) // num_shards // batch_size if drop_remainder else -1
    dataset = _source(plan, wanted, batch_size, drop_remainder, seed, shuffle, start=start, steps=int(steps))
    dataset = sharded_once(dataset, num_shards)
    # The op locks the version only while its dataset exists, and a graph may make one at any time.
    owner = dataset if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    setattr(owner, _LEASES, [*getattr(owner, _LEASES, ()), *(info.lease for info in infos)])
    note_sources(dataset, infos if version is None else [])
    return dataset


@as_tensorflow_errors()
def read_rows(
    info: DatasetInfo, start: int, stop: int, batch_size: int = 1024, columns: Sequence[Column] | None = None
) -> tf.data.Dataset:
    """Rows `start` to `stop` of the version that `info` describes."""
    schema = info.schema.select(columns)
    return _source(plan_of([info], schema, range(info.rows)[start:stop]), spec_from_json(schema.spec_json), batch_size)


def _checked_start(start: Any, *, is_repeatable: bool) -> int:
    try:
        number = operator.index(start)
    except TypeError:
        number = -1
    if not 0 <= number < 2**62:
        raise InputError(f"start must be a whole number of at least 0, but is {start!r}")
    if number and not is_repeatable:
        raise InputError("start goes on with an order that another run began, so with shuffle=True both need one seed")
    return number


def _without_star(path: fs.Path) -> fs.Path:
    """TFX gives a trainer the pattern of a split's files, such as `Split-train/*`."""
    text = fs.normalize(path)
    return text[:-2] if text.endswith("/*") and not fs.stat(text) else path


def _source(
    plan: bytes,
    spec: Any,
    batch_size: int,
    drop_remainder: bool = False,
    seed: Any = None,
    shuffle: bool = False,
    *,
    start: int = 0,
    steps: int = -1,
) -> tf.data.Dataset:
    spec = batch_specs.element_spec(spec, batch_size if drop_remainder else None)
    layout = layout_of(spec)
    make = functools.partial(
        ops.parcel_shards_dataset,
        plan,
        batch_size,
        seed_of(seed) if shuffle else 0,
        epoch_key=secrets.randbits(63) if shuffle or start else 0,
        spec=layout.text,
        drop_remainder=bool(drop_remainder),
        seed_is_given=seed is not None,
        from_graph=not tf.executing_eagerly(),
        first_batch=start,
        most_batches=steps,
    )
    return native_dataset(layout, make)
