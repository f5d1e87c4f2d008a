"""A tf.data source over users' files, where they lie. docs/read-files.md is the manual."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from parcelio import interrupts
from parcelio.datasets.plan import check_numbers
from parcelio.errors import InputError
from parcelio.files.discover.inputs import InputFile, Paths, find_files
from parcelio.files.infer import inference
from parcelio.files.infer.tally import Finding
from parcelio.files.options import ReadOptions
from parcelio.schema.field import check_columns
from tfparcel.data.native import plain_python, sharded_once
from tfparcel.errors import as_tensorflow_errors
from tfparcel.files import python_pieces, sequences, tfrecords
from tfparcel.files.columns import feature_of
from tfparcel.files.file_order import FileOrder
from tfparcel.files.shares import Share
from tfparcel.files.tensors import TensorMaker


@plain_python
@as_tensorflow_errors()
def read_files(
    paths: Paths | tf.Tensor | tf.data.Dataset,
    features: Mapping[str, Any] | None = None,
    batch_size: int | None = 1024,
    *,
    sequence_features: Mapping[str, Any] | None = None,
    columns: Sequence[str] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    drop_remainder: bool = False,
    num_shards: int = 1,
    shard_index: int = 0,
    shuffle_window: int | None = None,
    options: ReadOptions | None = None,
    split_files: bool = True,
) -> tf.data.Dataset:
    """The rows of TFRecord, Parquet, CSV or JSON Lines files, in batches as `tf.io.parse_example` would give them.

    Args:
      paths: files, folders or globs, also as a tensor or a Dataset of names. They are listed now.
      features: a `tf.io` feature spec. Without one, the files are read through now to find their types.
      batch_size: the rows in each batch but the last. None gives single records, as `parse_single_example` would,
        which is far slower.
      sequence_features: the feature lists of SequenceExamples, whose context `features` then describes. A batch is the
        context, the lists and their lengths, as `tf.io.parse_sequence_example` gives them. In other formats, a feature
        list is a column with a list of steps in each row. A null or an absent column is a missing list, which a
        `FixedLenSequenceFeature` takes only with `allow_missing=True`. A feature list among `features` is refused,
        unless the first records have it and its steps fit.
      columns: the names to give, of the features or else of the files' top-level columns.
      shuffle: give the rows in a random order, another each epoch.
      seed: makes the orders repeatable.
      drop_remainder: leave out a last batch that is not full. Of Parquet and Arrow files, all shares then have the
        same number of batches.
      num_shards: into how many parts of about as many bytes to cut the rows, one for each worker.
      shard_index: which of them to read.
      shuffle_window: about how many rows are held and mixed at a time. By default, 64 MiB of them.
      options: how to read the files, such as a CSV's delimiter or the partitions to pick.
      split_files: whether a file may be read from the middle. If not, each is one piece.
    """
    rows = 1 if batch_size is None else batch_size
    check_numbers(rows, num_shards, shard_index, shuffle_window)
    check_columns(columns)
    options = options or ReadOptions()
    files = find_files(_names(paths, is_sorted=bool(shuffle) or num_shards > 1), options)
    findings = None
    if sequence_features is not None:
        features, sequence_features = _picked(columns, {} if features is None else features, sequence_features)
    elif features is None:
        findings = _inferred(files, options, columns)
        features = {each.name: feature_of(each.column) for each in findings}
    elif not isinstance(features, Mapping) or not features:
        raise InputError(f"features must be a dict of at least one of tf.io's features, but is {features!r}")
    else:
        (features,) = _picked(columns, features)

    share = Share(int(num_shards), int(shard_index), bool(shuffle))
    order = FileOrder(files, share, int(rows), bool(drop_remainder), shuffle_window, seed, split_files)
    if sequence_features is not None:
        dataset = sequences.read(order, features, sequence_features, options)
    else:
        is_plain = all(each.is_one_feature and len(each.keys) == 1 for each in findings or ())
        gives_records = batch_size is None and tfrecords.can_give_records(features)
        dataset = tfrecords.read(order, features, options, gives_records=gives_records) if is_plain else None
        if dataset is None:
            maker = TensorMaker(features, {each.name: each.keys for each in findings or ()})
            # A feature asks for its dtype, but an inferred one must hold each value as it is.
            dataset = python_pieces.read(order, maker, options, exact=findings is not None)
        elif gives_records:
            return sharded_once(dataset, num_shards)
    if batch_size is None:
        with interrupts.held():
            dataset = dataset.map(plain_python(_record))
    return sharded_once(dataset, num_shards)


def _picked(columns: Sequence[str] | None, *specs: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if wrong := [spec for spec in specs if not isinstance(spec, Mapping)]:
        raise InputError(f"features and sequence_features must be dicts of tf.io's features, but one is {wrong[0]!r}")
    if missing := [name for name in columns or () if not any(name in spec for spec in specs)]:
        raise InputError(f"there is no feature {missing[0]!r}")
    return [{name: spec[name] for name in columns or spec if name in spec} for spec in specs]


def _record(batch: Any, *lists_and_lengths: Any) -> Any:
    """A single SequenceExample is its context and its lists, which need no lengths."""
    return tf.nest.map_structure(_only_row, (batch, lists_and_lengths[0]) if lists_and_lengths else batch)


def _only_row(batch: Any) -> Any:
    """A batch of one row has no padding, and a sparse tensor is as wide as that row."""
    if isinstance(batch, tf.SparseTensor):
        row = tf.SparseTensor(batch.indices[:, 1:], batch.values, batch.dense_shape[1:])
        row.set_shape(batch.shape[1:])
        return row
    return batch.values if isinstance(batch, tf.RaggedTensor) else tf.squeeze(batch, 0)


def _names(paths: Any, *, is_sorted: bool = False) -> list[Any]:
    """`Dataset.list_files` shuffles by default, but workers must agree on the order, as must the epochs of a seed."""
    if isinstance(paths, tf.data.Dataset):
        if not tf.executing_eagerly() or paths.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise InputError("a Dataset of names is listed at the call, so it must be finite, and outside any graph")
        names = _names(list(paths))
        return sorted(names, key=os.fsdecode) if is_sorted else names
    if tf.is_tensor(paths):
        if (value := tf.get_static_value(paths)) is None:
            raise InputError("the paths are listed at the call, so they cannot be a tensor that a graph computes")
        return list(np.asarray(value, object).ravel())
    is_many = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    return [name for path in paths for name in _names(path)] if is_many else [paths]


def _inferred(files: list[InputFile], options: ReadOptions, columns: Sequence[str] | None) -> list[Finding]:
    findings = inference.infer(files, options, columns=columns)
    for note in findings.all_notes():
        warnings.warn(note, stacklevel=2)
    return findings.columns
