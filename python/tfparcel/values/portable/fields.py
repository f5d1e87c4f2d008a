"""Reads a group of fields from all rows, and joins the rows of each into the field of the batch."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfparcel.values.portable.cursor import Cursor, ends_of, greatest, owners, splits_of, unsigned
from tfparcel.values.portable.groups import UNKNOWN

_MAX_COUNT = 1 << 62

# One tensor for each field of the group. The function may be called only once the checks have passed.
Later = Callable[[], list[tf.Tensor]]


def read_group(cursor: Cursor) -> list[Later]:
    """Moves the cursor past the fields, and gives what makes each of their components."""
    return _read_sparse(cursor) if cursor.group.form.kind == "sparse" else _read_nested(cursor)


def _read_nested(cursor: Cursor) -> list[Later]:
    """Dense, ragged or shape fields."""
    group, form = cursor.group, cursor.group.form
    dims = _read_dims(cursor)
    counts, all_splits = _read_levels(cursor, dims[0]) if form.ragged_rank else (1, [])
    if not form.has_sized_items:
        return _read_unsized(cursor, counts, all_splits, dims[len(dims) - len(form.inner_axes) :])
    elements = _read_elements(cursor, counts, group.item_sizes if form.inner_axes else 1)
    if not form.inner_axes:
        return [elements, *all_splits]
    shapes = [[-1, *inner] for inner in group.known(form.inner_axes).tolist()]
    return [lambda: list(map(tf.reshape, elements(), shapes)), *all_splits]


def _read_unsized(cursor: Cursor, counts: Any, all_splits: list[Later], inner: list[tf.Tensor]) -> list[Later]:
    """The rows' bytes do not bound the batch's shape where a dimension is 0, or where the field is only a shape."""
    form = cursor.group.form
    counts += tf.zeros_like(cursor.positions)
    for axis, sizes in zip(form.inner_axes, inner, strict=True):
        cursor.mismatched(sizes != sizes[:, :1], f"dimension {axis} differs from row 0's, but is not ragged")
    shape = [tf.reduce_sum(counts, axis=1), *_largest(cursor, form.inner_axes, inner)]
    if inner:
        cursor.refuse_batch(_nonzero_product(shape) > _MAX_COUNT, "the product of the batch's dimensions is above 2^62")
    shapes = tf.stack(shape, axis=1)
    if form.kind == "shape":
        too_large = tf.reduce_max(shapes, axis=1) > greatest(form.splits_dtype)
        cursor.refuse_batch(too_large, f"a dimension of the batch does not fit {form.splits_dtype.name}")
        return [*all_splits, lambda: _unstacked(cursor, tf.cast(shapes, form.splits_dtype))]
    elements = _read_elements(cursor, functools.reduce(_saturating_product, inner, counts), 1)
    return [lambda: list(map(tf.reshape, elements(), _unstacked(cursor, shapes))), *all_splits]


def _read_sparse(cursor: Cursor) -> list[Later]:
    axes = cursor.group.form.stored_axes
    dims = _read_dims(cursor)
    (counts,) = tf.unstack(cursor.read_words(1), 1, axis=2)
    if axes:
        span = cursor.take(counts, 8 * len(axes))
        ends, indices = ends_of(span.counts), tf.reshape(cursor.numbers(span, tf.int64), [-1, len(axes)])
        cells = owners(ends, tf.range(tf.shape(indices, tf.int64)[0]))
        sizes = tf.gather(tf.reshape(tf.stack(dims, axis=2), [-1, len(axes)]), cells)
        cursor.damaged(
            (indices < 0) | (indices >= sizes),
            lambda index: ["a sparse index is outside the dense shape in dimension ", index % len(axes) + 1],
            width=len(axes),
            ends=ends,
        )
    values = _read_elements(cursor, counts, 1)

    def all_indices() -> list[tf.Tensor]:
        entries = cells if axes else owners(ends_of(counts), tf.range(tf.reduce_sum(counts)))
        rows = (entries % cursor.row_count())[:, None]
        return _by_field(cursor, tf.concat([rows, indices], 1) if axes else rows, counts)

    def dense_shapes() -> list[tf.Tensor]:
        rows = tf.fill([len(cursor.group.fields)], cursor.row_count())
        return _unstacked(cursor, tf.stack([rows, *_largest(cursor, axes, dims)], axis=1))

    return [all_indices, values, dense_shapes]


def _read_dims(cursor: Cursor) -> list[tf.Tensor]:
    """For each stored axis, its size in each cell."""
    form, axes = cursor.group.form, cursor.group.form.stored_axes
    if not axes:
        return []
    table, known = cursor.read_words(len(axes)), cursor.group.known(axes)[:, None]

    def axis_at(index: tf.Tensor) -> tf.Tensor:
        return tf.gather(axes, index % len(axes))

    def known_at(index: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(tf.broadcast_to(known, tf.shape(table)), [-1]), index)

    if not form.has_sized_items:
        cursor.damaged(_out_of_range(table), lambda at: ["dimension ", axis_at(at), " is above 2^62"], width=len(axes))
    if (known != UNKNOWN).any():
        differs = table != known
        cursor.mismatched(
            differs & (known != UNKNOWN) if (known == UNKNOWN).any() else differs,
            lambda at: ["dimension ", axis_at(at), " is not ", known_at(at), ", as the spec says"],
            width=len(axes),
        )
    dims = tf.unstack(table, len(axes), axis=2)
    if len(dims) > 1 and not form.has_sized_items and form.kind != "sparse":
        cursor.damaged(_nonzero_product(dims) > _MAX_COUNT, "the product of the dimensions is above 2^62")
    return dims


def _read_levels(cursor: Cursor, counts: tf.Tensor) -> tuple[tf.Tensor, list[Later]]:
    """From the number of lists or items that each cell has on top: that of its items, and the batch's row splits."""
    form, top = cursor.group.form, counts
    all_splits: list[Later] = [lambda: _unstacked(cursor, tf.cast(splits_of(top), form.splits_dtype))]
    _bound_total(cursor, counts)
    for axis in range(2, form.ragged_rank + 1):
        splits, counts = _read_splits(cursor, counts, axis)
        _bound_total(cursor, counts)
        all_splits.append(splits)
    return counts, all_splits


def _read_splits(cursor: Cursor, counts: tf.Tensor, axis: int) -> tuple[Later, tf.Tensor]:
    """Reads the splits of `counts` lists in each cell. Also returns each cell's number of items."""
    dtype = cursor.group.form.splits_dtype
    cursor.damaged(counts < 0, "a number of lists is above 2^62")
    span = cursor.take(counts + 1, dtype.size)
    splits, ends = tf.cast(cursor.numbers(span, dtype), tf.int64), ends_of(span.counts)
    places = tf.range(tf.size(splits, tf.int64))
    cells = owners(ends, places)
    is_first = places == tf.gather(tf.pad(ends, [[1, 0]]), cells)
    shifted = tf.pad(splits, [[1, 0]])
    lengths = splits - shifted[:-1]
    cursor.damaged(is_first & (splits != 0), "row splits must start at 0", ends=ends)
    cursor.damaged(~is_first & (splits < shifted[:-1]), "row splits must not decrease", ends=ends)
    totals = tf.reshape(tf.gather(shifted, ends), tf.shape(counts))
    cursor.damaged(_out_of_range(totals), "the last row split is above 2^62")
    known = cursor.group.known([axis])[:, 0]
    if (known != UNKNOWN).any():
        wanted = tf.gather(known, cells // cursor.row_count())
        cursor.mismatched(
            ~is_first & (wanted != UNKNOWN) & (lengths != wanted),
            lambda at: [f"dimension {axis} is not ", tf.gather(wanted, at), ", as the spec says"],
            ends=ends,
        )

    def batch_splits() -> list[tf.Tensor]:
        return list(map(splits_of, _by_field(cursor, tf.cast(tf.boolean_mask(lengths, ~is_first), dtype), counts)))

    return batch_splits, totals


def _read_elements(cursor: Cursor, counts: Any, item_sizes: Any) -> Later:
    """For each field, the elements of all rows, end to end."""
    form = cursor.group.form
    span = cursor.take(counts, item_sizes * (4 if form.dtype == tf.string else form.dtype.size))
    counts = span.counts if isinstance(item_sizes, int) else span.counts * item_sizes
    if form.dtype == tf.string:
        lengths = unsigned(cursor.numbers(span, tf.int32))
        offsets = splits_of(lengths)
        bounds = tf.gather(offsets, splits_of(tf.reshape(counts, [-1])))
        text = cursor.take(tf.reshape(bounds[1:] - bounds[:-1], tf.shape(counts)), 1)
        return lambda: _by_field(cursor, tf.strings.substr(cursor.joined(text), offsets[:-1], lengths), counts)
    if form.dtype == tf.bool:
        cursor.damaged(cursor.numbers(span, tf.uint8) > 1, "a bool must be 0 or 1", ends=ends_of(counts))
    return lambda: _by_field(cursor, cursor.numbers(span, form.dtype), counts)


def _by_field(cursor: Cursor, items: tf.Tensor, counts: tf.Tensor) -> list[tf.Tensor]:
    """Cuts the items of all cells into those of each field."""
    fields, dtype = len(cursor.group.fields), items.dtype
    if fields == 1:
        return [items]
    sizes = tf.reduce_sum(counts, axis=1)
    if dtype.is_floating or dtype.is_integer or dtype.is_complex or dtype in (tf.bool, tf.string):
        return tf.split(items, sizes, num=fields)
    bounds = tf.unstack(splits_of(sizes), fields + 1)  # Split has no kernel for the other dtypes
    return [items[start:stop] for start, stop in itertools.pairwise(bounds)]


def _unstacked(cursor: Cursor, table: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack(table, len(cursor.group.fields))


def _bound_total(cursor: Cursor, counts: tf.Tensor) -> None:
    """Counts are at most 2^62 each, so the first sum that passes the limit is either above it or has wrapped."""
    form = cursor.group.form
    if form.splits_dtype == tf.int32 or not form.has_sized_items:
        sums = tf.cumsum(counts, axis=1)
        too_many = (sums < 0) | (sums > min(greatest(form.splits_dtype), _MAX_COUNT))
        cursor.mismatched(too_many, f"the batch has more values than {form.splits_dtype.name} row splits can hold")


def _out_of_range(counts: tf.Tensor) -> tf.Tensor:
    """Counts are unsigned, but read as signed."""
    return (counts < 0) | (counts > _MAX_COUNT)


def _nonzero_product(dims: list[tf.Tensor]) -> tf.Tensor:
    return functools.reduce(_saturating_product, (tf.maximum(sizes, 1) for sizes in dims))


def _saturating_product(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """The product, or 2^62 + 1 where it is larger than 2^62."""
    overflows = (right > 0) & (left > _MAX_COUNT // tf.maximum(right, 1))
    return tf.where(overflows, np.int64(_MAX_COUNT + 1), left * right)


def _largest(cursor: Cursor, axes: list[int], dims: list[tf.Tensor]) -> list[tf.Tensor]:
    """For each axis, each field's size in the batch. With no rows, an unknown one is 0."""
    least = np.maximum(cursor.group.known(axes), 0).T
    return [tf.maximum(tf.reduce_max(sizes, axis=1), floor) for sizes, floor in zip(dims, least, strict=True)]
