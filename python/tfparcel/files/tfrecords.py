"""Plans the native source of TFRecord files, which reads, checks and parses with no Python."""

import contextlib
import dataclasses
import functools
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from parcelio import bridge, errors, examples, fs, interrupts
from parcelio.files.columns import Column
from parcelio.files.decode import formats, streams
from parcelio.files.decode.opening import check_etag
from parcelio.files.decode.tfrecord import MAX_RECORD_BYTES, check_first_records
from parcelio.files.discover.inputs import InputFile
from parcelio.files.options import ReadOptions
from parcelio.files.plan import survey
from parcelio.files.plan.reader import notes_of
from parcelio.files.plan.workers import Threads
from tfparcel._compat.parsing import ParseOpParams, compose_features
from tfparcel._compat.tf_data import OpDataset
from tfparcel._native import ops
from tfparcel.data.native import plain_python
from tfparcel.files.columns import columns_of
from tfparcel.files.file_order import FileOrder
from tfparcel.io.parsing import example_arguments, example_keys, names_of

DTYPES = (tf.float32, tf.int64, tf.string)

_KIB, _MIB = 1 << 10, 1 << 20
_SAMPLE_BYTES = 16 * _KIB
_SEARCHED_BYTES = 16 * _MIB
_MAX_PIECES = 1 << 18
# A file of up to this size is read from its start, whichever part of it is wanted.
_SMALL_FILE = _MIB


@dataclasses.dataclass(frozen=True)
class Sample:
    """What the first records of a file say about the rest."""

    is_zipped: bool
    record_bytes: int = 0
    types: Mapping[str, pa.DataType] = dataclasses.field(default_factory=dict)


def read(
    order: FileOrder, features: Mapping[str, Any], options: ReadOptions, *, gives_records: bool
) -> tf.data.Dataset | None:
    """None if it takes the reader in Python: other formats or codecs, other dtypes, or keys that are no Features."""
    features = {name: as_example_feature(feature) for name, feature in features.items()}
    if any(feature is None for feature in features.values()):
        return None
    keys = example_keys(features)
    names = set(names_of(keys))
    if (samples := samples_of(order, options, names)) is None:
        return None
    seen, seen_lists = keys_in(samples)
    unseen = names - seen
    if unseen and (seen_lists or unseen & partition_keys(order)):
        return None
    if unseen and seen:
        note_unseen(order, [each for each in columns_of(features) if each.source in unseen], options)
    spec = spec_of(keys, [] if gives_records else [order.static_rows])
    dataset = source(order, samples, spec, example_arguments(keys) | {"gives_records": gives_records})
    if are_keys(features):
        return dataset
    with interrupts.held():
        return dataset.map(plain_python(lambda parsed: compose_features(features, parsed)))


def source(order: FileOrder, samples: Sequence[Sample], spec: Any, parsing: Mapping[str, Any]) -> tf.data.Dataset:
    """The native dataset. `parsing` has those of its op's arguments that describe the features."""
    zipped = np.array([sample.is_zipped for sample in samples])
    sizes = np.array([file.size for file in order.files])
    piece_bytes = _piece_bytes(order, int(sizes.sum()), samples[int(sizes.argmax())].record_bytes)
    is_split = ~zipped & (sizes > _SMALL_FILE) & order.split_files
    counts = np.where(is_split, -(-sizes // piece_bytes), sizes > 0)
    files = np.repeat(np.arange(len(sizes)), counts)
    starts = (np.arange(len(files)) - (np.cumsum(counts) - counts)[files]) * piece_bytes
    stops = np.where(is_split[files], np.minimum(starts + piece_bytes, sizes[files]), sizes[files])
    can_cut = is_split if order.share.is_shuffled else ~zipped
    pieces = order.share.piece_table(np.stack([files, starts, stops], axis=1), stops - starts, can_cut[files])
    lanes = 32 if order.share.is_shuffled else 8 if order.is_remote else 2
    make = functools.partial(
        ops.parcel_tf_records_dataset,
        **order.arguments(pieces, lanes, 8 * _MIB if order.is_remote or zipped.any() else 0),
        **parsing,
        versions=[file.etag or (repr(file.modified) if fs.is_local(file.path) else "") for file in order.files],
        files=[os.fsencode(file.path) for file in order.files],
        facts=np.stack([sizes, zipped, is_split * min(piece_bytes // 2, _MIB)], axis=1).astype(np.int64),
    )
    return OpDataset(spec, make, [])


def keys_in(samples: Sequence[Sample]) -> tuple[set[str], set[str]]:
    """The keys of Features, and those of FeatureLists."""
    types = {key: type_ for sample in samples for key, type_ in sample.types.items()}
    lists = {key for key, type_ in types.items() if pa.types.is_large_list(getattr(type_, "value_type", type_))}
    return types.keys() - lists, lists


def partition_keys(order: FileOrder) -> set[str]:
    return {key for file in order.files for key, _ in file.values}


def as_example_feature(feature: Any) -> Any:
    if getattr(feature, "dtype", None) not in DTYPES:
        return None
    if isinstance(feature, tf.io.FixedLenSequenceFeature) and not feature.allow_missing:  # Only a feature list can be.
        return None
    if isinstance(feature, tf.RaggedTensorSpec) and feature.shape.is_compatible_with([None, None]):
        return tf.io.RaggedFeature(feature.dtype, row_splits_dtype=feature.row_splits_dtype)
    return None if isinstance(feature, tf.TypeSpec) else feature


def are_keys(features: Mapping[str, Any]) -> bool:
    """Whether each feature is just the key of its name, and so needs no composing."""
    return all(map(_is_one_key, features.values()))


def can_give_records(features: Mapping[str, Any]) -> bool:
    """Whether the source itself can drop the dimension of a batch, which takes features that need no composing."""
    return are_keys({name: as_example_feature(feature) for name, feature in features.items()})


def _is_one_key(feature: Any) -> bool:
    if isinstance(feature, tf.io.RaggedFeature):
        return not feature.partitions and feature.value_key is None
    return not isinstance(feature, tf.io.SparseFeature)


def samples_of(order: FileOrder, options: ReadOptions, names: Collection[str]) -> list[Sample] | None:
    """None unless the native source can read every file."""
    sample_of = functools.partial(_sample_of, options, names)
    if (first := sample_of(order.files[0])) is None:
        return None
    samples = [first, *Threads(16 if order.is_remote else 1)("sample", sample_of, order.files[1:])]
    return None if None in samples else list(filter(None, samples))


def _sample_of(options: ReadOptions, names: Collection[str], file: InputFile) -> Sample | None:
    if formats.format_of(file, options) != "tfrecord":
        return None
    with streams.open_stream(file) as stream:
        if stream.codec not in (None, "gzip", "zlib"):
            return None
        with contextlib.suppress(errors.DataLossError):  # It is the source's to report, when it gets there.
            head = stream.read(_SAMPLE_BYTES)
            if examples.is_tfrecord(head) and (first := int.from_bytes(head[:8], "little") + 16) <= MAX_RECORD_BYTES:
                records, size = examples.unframe(head + stream.read(max(first - len(head), 0)))
                types = check_first_records(file.path, records, names)
                return Sample(bool(stream.codec), size // max(len(records), 1), types)
        return Sample(bool(stream.codec))


def note_unseen(order: FileOrder, columns: Sequence[Column], options: ReadOptions) -> None:
    """Only a pass over all the records can tell that none has a key, and that is made of small inputs alone."""
    columns = [column for column in columns if column.may_be_empty]  # The source refuses a record that lacks another.
    notes = [
        f"the first records of the files have no key {column.source!r}; wherever it is absent, "
        + ("it is empty" if column.default is None else "its default fills it")
        for column in columns
    ]
    if columns and sum(file.size for file in order.files) <= _SEARCHED_BYTES:
        with contextlib.suppress(errors.DataLossError):
            notes = notes_of(survey.split(order.files, columns, options, piece_bytes=None))
    for note in notes:
        warnings.warn(note, stacklevel=2)


def _piece_bytes(order: FileOrder, total: int, record_bytes: int) -> int:
    """Smaller pieces mix better, and larger ones take fewer reads. A piece reads up to a record past its end."""
    if order.share.is_shuffled:
        worth_a_read = _MIB if order.is_remote else np.clip(total // 4096, 8 * _KIB, 256 * _KIB)
        size = max(worth_a_read, min(128 * record_bytes, 4 * _MIB))
    else:
        # A lane gets only so far ahead, and the requests for the rest of a longer piece would be waited for in turn.
        size = 4 * _MIB if order.is_remote else np.clip(total // 64, 4 * _MIB, 64 * _MIB)
    return int(max(size, 16 * record_bytes, total // _MAX_PIECES))


def spec_of(keys: ParseOpParams, outer: list[int | None]) -> dict[str, tf.TypeSpec]:
    """`outer` is the shape around each feature: the rows, if any, and for feature lists the steps too."""
    sparse = zip(keys.sparse_keys, keys.sparse_types, strict=True)
    dense = zip(keys.dense_keys, keys.dense_types, keys.dense_shapes, strict=True)
    ragged = zip(keys.ragged_keys, keys.ragged_value_types, keys.ragged_split_types, strict=True)
    return {
        **{key: tf.SparseTensorSpec([*outer, None], dtype) for key, dtype in sparse},
        **{key: tf.TensorSpec([*outer, *shape], dtype) for key, dtype, shape in dense},
        **{
            key: tf.RaggedTensorSpec([*outer, None], dtype, len(outer), splits)
            if outer
            else tf.TensorSpec([None], dtype)
            for key, dtype, splits in ragged
        },
    }


@bridge.operation
def open_listed(path: bytes, etag: bytes) -> bridge.Answer:
    """As `open_ranges`, for an object that must be the one that was listed."""
    opened = bridge.open_ranges(path)
    check_etag(opened.held, os.fsdecode(path), etag.decode())
    return opened
