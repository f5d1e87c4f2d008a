"""Reads files in batches as `tf.io.parse_sequence_example` gives them: the context, the feature lists, and lengths."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from parcelio import interrupts
from parcelio.errors import InputError
from parcelio.files.options import ReadOptions
from tfparcel._compat.parsing import ParseOpParams, compose_features
from tfparcel.data.native import plain_python
from tfparcel.files import python_pieces, tfrecords
from tfparcel.files.columns import Features, columns_of
from tfparcel.files.file_order import FileOrder
from tfparcel.files.tensors import TensorMaker
from tfparcel.io.parsing import Parsed, example_arguments, names_of, sequence_keys


def read(order: FileOrder, features: Features, sequence_features: Features, options: ReadOptions) -> tf.data.Dataset:
    context, lists = sequence_keys(features, sequence_features)
    samples = None
    if all(feature.dtype in tfrecords.DTYPES for feature in (*features.values(), *sequence_features.values())):
        samples = tfrecords.samples_of(order, options, {*names_of(context), *names_of(lists)})
    if samples is None or tfrecords.partition_keys(order) & (set(names_of(context)) - tfrecords.keys_in(samples)[0]):
        return _read_in_python(order, features, sequence_features, lists, options)

    _note_unseen(order, samples, features, lists, options)
    rows = order.static_rows
    lengths = dict.fromkeys(lists.dense_keys, tf.TensorSpec([rows], tf.int64))
    spec = (tfrecords.spec_of(context, [rows]), tfrecords.spec_of(lists, [rows, None]), lengths)
    dataset = tfrecords.source(order, samples, spec, example_arguments(context) | _arguments(lists))
    if tfrecords.are_keys(features) and tfrecords.are_keys(sequence_features):
        return dataset

    def composed(context: Parsed, lists: Parsed, lengths: Parsed) -> tuple[Parsed, Parsed, Parsed]:
        return compose_features(features, context), compose_features(sequence_features, lists), lengths

    with interrupts.held():
        return dataset.map(plain_python(composed))


def _read_in_python(
    order: FileOrder, features: Features, sequence_features: Features, lists: ParseOpParams, options: ReadOptions
) -> tf.data.Dataset:
    """In any format, a feature list is a column that has a list of steps in each row."""
    steps = _as_ragged(lists)
    if both := steps.keys() & features.keys():
        raise InputError(f"{min(both)!r} is both a feature and a feature list, but a column can only be one of them")

    def finished(batch: Parsed) -> tuple[Parsed, Parsed, Parsed]:
        parsed = {key: batch[key] for key in lists.ragged_keys}
        parsed |= {key: batch[key].to_sparse() for key in lists.sparse_keys}
        parsed |= {key: batch[key].to_tensor() for key in lists.dense_keys}
        lengths = {key: batch[key].row_lengths() for key in lists.dense_keys}
        return {name: batch[name] for name in features}, compose_features(sequence_features, parsed), lengths

    maker, required = TensorMaker({**features, **steps}), _required(lists)
    maker.columns = [dataclasses.replace(column, is_required=column.name in required) for column in maker.columns]
    dataset = python_pieces.read(order, maker, options, exact=False)
    with interrupts.held():
        return dataset.map(plain_python(finished))


def _required(lists: ParseOpParams) -> set[str]:
    """The feature lists that every record must have: the dense ones without `allow_missing`."""
    return set(lists.dense_keys) - lists.dense_defaults.keys()


def _as_ragged(lists: ParseOpParams) -> dict[str, tf.RaggedTensorSpec]:
    """What reads each feature list as a column."""
    return {
        key: tf.RaggedTensorSpec(spec.shape, spec.dtype, 1 if key in lists.dense_keys else 2)
        if key not in lists.ragged_keys
        else spec
        for key, spec in tfrecords.spec_of(lists, [None, None]).items()
    }


def _arguments(lists: ParseOpParams) -> dict[str, Any]:
    """How the native source is told of the feature lists."""
    specs = dict(sorted(tfrecords.spec_of(lists, [None, None]).items()))
    forms = dict.fromkeys(lists.sparse_keys, "sparse")
    forms |= {key: "dense_or_missing" if key in lists.dense_defaults else "dense" for key in lists.dense_keys}
    forms |= {key: f"ragged_{specs[key].row_splits_dtype.name}" for key in lists.ragged_keys}
    return {
        "are_sequences": True,
        "list_keys": list(specs),
        "list_forms": [forms[key] for key in specs],
        "list_types": [spec.dtype for spec in specs.values()],
        "list_shapes": [spec.shape[2:] if key in lists.dense_keys else [] for key, spec in specs.items()],
    }


def _note_unseen(
    order: FileOrder,
    samples: Sequence[tfrecords.Sample],
    features: Features,
    lists: ParseOpParams,
    options: ReadOptions,
) -> None:
    """A key that is misspelt, or is asked for in the wrong half, would be empty without a word."""
    seen, seen_lists = tfrecords.keys_in(samples)
    in_context = columns_of(features) if features else []
    for key in sorted({column.source for column in in_context} & seen_lists):
        warnings.warn(f"{key!r} is a feature list in the first records, but is in `features`", stacklevel=2)
    for key in sorted(seen.intersection(names_of(lists))):
        warnings.warn(f"{key!r} is in the context of the first records, but is in `sequence_features`", stacklevel=2)
    if found := seen | seen_lists:
        required = _required(lists)  # The source refuses a record that lacks one.
        steps = {key: spec for key, spec in _as_ragged(lists).items() if key not in required}
        columns = [*in_context, *(columns_of(steps) if steps else ())]
        tfrecords.note_unseen(order, [column for column in columns if column.source not in found], options)
