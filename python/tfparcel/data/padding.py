"""Lists as dense tensors. docs/training.md is the manual."""

import numbers
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from parcelio.errors import InputError


@tf.autograph.experimental.do_not_convert
def pad(lists: Any, length: int, *, keep: Literal["first", "last"] = "first", value: Any = 0) -> tf.Tensor:
    """A dense tensor `[N, length]` of a batch of lists: long ones are cut, and short ones filled at their end.

    It is made of stock ops, so it works in a `preprocessing_fn`, in tf.data and in an exported model.

    Args:
      lists: a ragged, sparse or dense tensor `[N, ?]`. A sparse row's list is the values that it has, in order. The
        items of the others may be tensors of one shape.
      length: the items in each row of the result.
      keep: "first" or "last": which items of a longer list stay.
      value: a scalar that fills the rest. For strings, the default stands for "".
    """
    if not isinstance(length, numbers.Integral) or isinstance(length, bool) or int(length) < 1:
        raise InputError(f"length must be a whole number of at least 1, but is {length!r}")
    if keep not in ("first", "last"):
        raise InputError(f'keep must be "first" or "last", but is {keep!r}')
    with tf.name_scope("pad"):
        ragged = _as_ragged(lists)
        items = ragged.values
        kept = ragged if keep == "first" else ragged[:, -int(length) :]
        padded = kept.to_tensor(_filler(value, items.dtype), shape=[None, length, *[None] * (items.shape.rank - 1)])
        padded.set_shape([lists.shape[0], length, *items.shape[1:]])
        return padded


def lists_of_sparse(matrix: tf.SparseTensor) -> tf.RaggedTensor:
    """For each row, the values that it has, in order."""
    ordered = tf.sparse.reorder(matrix)
    splits = tf.searchsorted(ordered.indices[:, 0], tf.range(matrix.dense_shape[0] + 1), out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(ordered.values, splits, validate=False)


def _as_ragged(lists: Any) -> tf.RaggedTensor:
    if not isinstance(lists, tf.RaggedTensor | tf.SparseTensor | tf.Tensor):
        raise InputError(f"pad takes a ragged, sparse or dense tensor, not a {type(lists).__name__}")
    rank = lists.shape.rank
    if isinstance(lists, tf.SparseTensor) and rank == 2:
        return lists_of_sparse(lists)
    if isinstance(lists, tf.Tensor) and (rank or 0) >= 2:
        return tf.RaggedTensor.from_tensor(lists)
    if isinstance(lists, tf.RaggedTensor) and rank:
        if lists.ragged_rank == 1:
            return lists
        if lists.shape[2:].is_fully_defined():
            return lists.with_values(lists.values.to_tensor(shape=[None, *lists.shape[2:]]))
    raise InputError(f"pad takes one list for each row, of shape [N, ?], but is given the shape {lists.shape}")


def _filler(value: Any, dtype: tf.DType) -> tf.Tensor:
    if type(value) is int and value == 0:
        return tf.zeros([], dtype)
    try:
        filler = tf.convert_to_tensor(value, dtype)
        filler.shape.assert_has_rank(0)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"value must be one {dtype.name}, as the items are, but is {value!r}") from None
    if dtype.is_integer and isinstance(value, int | float | np.integer | np.floating):
        limits = np.iinfo(dtype.as_numpy_dtype)  # The dtype's own have a bare `except`, which swallows Ctrl-C.
        if not limits.min <= value <= limits.max:
            raise InputError(f"value must fit in {dtype.name}, as the items do, but is {value!r}")
    return filler
