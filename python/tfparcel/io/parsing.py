"""Drop-ins for the four functions of `tf.io` that parse Examples."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from parcelio.errors import InputError
from tfparcel._compat.parsing import ParseOpParams, assert_scalar, compose_features, prepend_none_dimension
from tfparcel._native import ops
from tfparcel.specs import rebuild
from tfparcel.values.calls import native_call

Features = Mapping[str, Any]
Parsed = dict[str, Any]

_CONTEXT_KINDS = [tf.io.VarLenFeature, tf.io.FixedLenFeature, tf.io.RaggedFeature]
_SEQUENCE_KINDS = [tf.io.VarLenFeature, tf.io.FixedLenSequenceFeature, tf.io.RaggedFeature]
_EXAMPLE_KINDS = [*_CONTEXT_KINDS, tf.io.SparseFeature, tf.io.FixedLenSequenceFeature]
_PLAIN_DEFAULTS = (type(None), int, float, str, bytes)  # Their repr says all, and they cannot change.
_MAX_KEPT = 64

_kept: dict[str, tuple[ParseOpParams, dict[str, Any]]] = {}


@native_call
def parse_example(serialized: Any, features: Features, example_names: Any = None, name: str | None = None) -> Parsed:
    """What `tf.io.parse_example` gives, sooner. An error names the record, from 0, and the key.

    Like TensorFlow's, it shares a large batch among the intra-op threads. The four parsers here equal TensorFlow's even
    on a record that is cut between two keys, or whose packed list is in several runs, since an export runs those.
    `read_files` and the commands read every run, as protobuf does. Two faults that can crash TensorFlow's parser are
    errors here: a string that is cut short inside a SequenceExample, and more unpacked floats than a dense feature has.
    """
    keys, arguments = _prepared(features)
    with tf.name_scope(name or "ParseExample"):
        serialized = _records(serialized, keys)
        names = {} if example_names is None else {"names": example_names}
        outputs = ops.parcel_parse_example_v2(serialized, **arguments | names, name="ParseExampleV2")
        *sparse, dense, values, splits = outputs
        return compose_features(features, _by_key(keys, sparse, dense, _ragged(serialized, values, splits)))


@native_call
def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Parsed:
    """What `tf.io.parse_single_example` gives."""
    return parse_example(_scalar(serialized), features, example_names, name or "ParseSingleExample")


@native_call
def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """What `tf.io.parse_sequence_example` gives: the context, the feature lists, and the lengths of the dense ones."""
    context, lists = sequence_keys(context_features, sequence_features)
    with tf.name_scope(name or "ParseSequenceExample"):
        serialized = _records(serialized, context, lists)
        outputs = ops.parcel_parse_sequence_example_v2(
            serialized,
            [] if example_names is None else example_names,
            context_sparse_keys=context.sparse_keys,
            context_dense_keys=context.dense_keys,
            context_ragged_keys=context.ragged_keys,
            context_dense_defaults=_defaults(context),
            Ncontext_sparse=len(context.sparse_keys),
            context_sparse_types=context.sparse_types,
            context_dense_shapes=context.dense_shapes,
            context_ragged_value_types=context.ragged_value_types,
            context_ragged_split_types=context.ragged_split_types,
            feature_list_sparse_keys=lists.sparse_keys,
            feature_list_dense_keys=lists.dense_keys,
            feature_list_ragged_keys=lists.ragged_keys,
            feature_list_dense_missing_assumed_empty=[key in lists.dense_defaults for key in lists.dense_keys],
            Nfeature_list_sparse=len(lists.sparse_keys),
            Nfeature_list_dense=len(lists.dense_keys),
            feature_list_sparse_types=lists.sparse_types,
            feature_list_dense_types=lists.dense_types,
            feature_list_dense_shapes=lists.dense_shapes,
            feature_list_ragged_value_types=lists.ragged_value_types,
            feature_list_ragged_split_types=lists.ragged_split_types,
            name="ParseSequenceExampleV2",
        )
        *sparse, dense, values, splits = outputs[:6]
        in_context = _by_key(context, sparse, dense, _ragged(serialized, values, splits))
        *sparse, dense, lengths, values, outer_splits, inner_splits = outputs[6:]
        in_lists = _by_key(lists, sparse, dense, _ragged(serialized, values, outer_splits, inner_splits))
        return (
            compose_features(context_features or {}, in_context),
            compose_features(sequence_features or {}, in_lists),
            dict(zip(lists.dense_keys, lengths, strict=True)),
        )


@native_call
def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """What `tf.io.parse_single_sequence_example` gives: the context and the feature lists."""
    name = name or "ParseSingleSequenceExample"
    return parse_sequence_example(_scalar(serialized), context_features, sequence_features, example_name, name)[:2]


def example_keys(features: Features) -> ParseOpParams:
    """The sparse, dense and ragged keys that `features` are made of."""
    if not features:
        raise InputError("there must be at least one feature")
    return ParseOpParams.from_features(prepend_none_dimension(features), _EXAMPLE_KINDS)


def sequence_keys(context_features: Features | None, sequence_features: Features | None) -> list[ParseOpParams]:
    """The same for the context of a SequenceExample, and for its feature lists."""
    if not (context_features or sequence_features):
        raise InputError("there must be at least one feature, in the context or in `sequence_features`")
    context = ParseOpParams.from_features(context_features, _CONTEXT_KINDS)
    lists = ParseOpParams.from_features(sequence_features, _SEQUENCE_KINDS)
    for key, default in lists.dense_defaults.items():
        if default is not None:
            raise InputError(f"the feature list {key!r} has a default, but can only be padded with zeros")
    return [context, lists]


def names_of(keys: ParseOpParams) -> list[str]:
    return [*keys.sparse_keys, *keys.dense_keys, *keys.ragged_keys]


def example_arguments(keys: ParseOpParams) -> dict[str, Any]:
    """How an op like ParseExampleV2 is told of them."""
    return {
        "sparse_keys": keys.sparse_keys,
        "dense_keys": keys.dense_keys,
        "ragged_keys": keys.ragged_keys,
        "dense_defaults": _defaults(keys),
        "num_sparse": len(keys.sparse_keys),
        "sparse_types": keys.sparse_types,
        "ragged_value_types": keys.ragged_value_types,
        "ragged_split_types": keys.ragged_split_types,
        "dense_shapes": keys.dense_shapes,
    }


def _prepared(features: Features) -> tuple[ParseOpParams, dict[str, Any]]:
    """In eager mode, working the op's arguments out takes longer than parsing, so those of plain features are kept."""
    is_plain = tf.executing_eagerly() and all(
        isinstance(getattr(feature, "default_value", None), _PLAIN_DEFAULTS) for feature in (features or {}).values()
    )
    text = repr(features) if is_plain and isinstance(features, dict) else ""
    if found := _kept.get(text):
        return found
    keys = example_keys(features)
    arguments = {"names": [], **example_arguments(keys)}
    if text:
        for name in ("names", "sparse_keys", "dense_keys", "ragged_keys"):
            arguments[name] = tf.constant(arguments[name], tf.string)
        if len(_kept) >= _MAX_KEPT:
            _kept.clear()
        _kept[text] = keys, arguments
    return keys, arguments


def _defaults(keys: ParseOpParams) -> list[tf.Tensor]:
    if keys.dense_defaults:
        return keys.dense_defaults_vec
    # Making an empty tensor for each of many features would take longer than parsing them.
    required = {dtype: tf.constant([], dtype) for dtype in dict.fromkeys(keys.dense_types)}
    return [required[dtype] for dtype in keys.dense_types]


def _records(serialized: Any, *all_keys: ParseOpParams) -> tf.Tensor:
    serialized = tf.convert_to_tensor(serialized, name="serialized")
    if serialized.shape.rank is None and any(keys.ragged_keys for keys in all_keys):
        raise InputError("`serialized` needs a known rank for ragged features; tf.ensure_shape gives a tensor one")
    return serialized


def _scalar(serialized: Any) -> tf.Tensor:
    return assert_scalar(tf.convert_to_tensor(serialized, name="serialized"), "serialized")


def _ragged(serialized: tf.Tensor, values: Sequence[tf.Tensor], *splits: Sequence[tf.Tensor]) -> list[Any]:
    """A single record has no use for the outer splits."""
    splits = splits[serialized.shape.rank == 0 :]
    return [_ragged_builder(len(splits))(iter(components)) for components in zip(values, *splits, strict=True)]


@functools.cache
def _ragged_builder(ragged_rank: int) -> rebuild.Builder:
    return rebuild.builder(tf.RaggedTensorSpec([None] * (ragged_rank + 1), ragged_rank=ragged_rank))


def _by_key(keys: ParseOpParams, sparse: Sequence[Any], dense: Sequence[Any], ragged: Sequence[Any]) -> Parsed:
    values = [*map(tf.SparseTensor, *sparse), *dense, *ragged]
    return dict(zip(names_of(keys), values, strict=True))
