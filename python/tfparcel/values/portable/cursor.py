"""Reads a group of fields from all rows at once, each at its own position."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.framework import tensor_pb2

from tfparcel import errors
from tfparcel.values.portable.checks import Checks, Fault
from tfparcel.values.portable.groups import Group

ENDS_EARLY = "the row ends too early"

_RAW_DTYPES = frozenset(
    {tf.bool, tf.uint8, tf.uint16, tf.int8, tf.int16, tf.int32, tf.int64}
    | {tf.bfloat16, tf.float16, tf.float32, tf.float64, tf.complex64, tf.complex128}
)
_INTEGERS_BY_SIZE = {1: tf.int8, 2: tf.int16, 4: tf.int32, 8: tf.int64}

# The parts of a message, or a function that finds them from the index of the bad entry.
Cause = str | Callable[[tf.Tensor], Sequence[Any]]


class Span(NamedTuple):
    """Items in each cell. A cell is one field of one row, and a tensor of cells is [fields, rows]."""

    starts: tf.Tensor
    sizes: tf.Tensor  # in bytes
    counts: tf.Tensor  # those asked for, or fewer where a check will fail


class Cursor:
    """A position in each cell, within `text`, which is all rows end to end. `limits` is where each row ends.

    No read goes past the end of a row, so nothing is allocated that the rows do not pay for.
    """

    def __init__(self, group: Group, text: tf.Tensor, positions: tf.Tensor, limits: tf.Tensor, checks: Checks) -> None:
        self.group = group
        self.positions = positions
        self._text, self._limits, self._checks = text, limits, checks

    def row_count(self) -> tf.Tensor:
        return tf.size(self._limits, tf.int64)

    def damaged(self, bad: tf.Tensor, cause: Cause, *, width: int = 1, ends: tf.Tensor | None = None) -> None:
        """Refuses the first cell that `bad` marks. It has `width` entries a cell or, with `ends`, an item."""
        self._checks.refuse(bad, self._describer("damaged row ", cause, width, ends), errors.data_loss)

    def mismatched(self, bad: tf.Tensor, cause: Cause, *, width: int = 1, ends: tf.Tensor | None = None) -> None:
        """As `damaged`, for a row that is sound but does not fit the spec."""
        self._checks.refuse(bad, self._describer("row ", cause, width, ends))

    def refuse_batch(self, bad: tf.Tensor, cause: str) -> None:
        """Refuses the rows as a whole, for the first field that `bad` marks."""
        self._checks.refuse(bad, lambda field: self._fault(field, ["the rows"], [cause]))

    def read_words(self, count: int) -> tf.Tensor:
        """[fields, rows, count]."""
        starts, size = self.positions, count * 8
        room = self._limits - starts
        self.damaged(room < size, ENDS_EARLY)
        sizes = tf.minimum(room, size)
        self.positions = starts + sizes
        return tf.io.decode_raw(tf.strings.substr(self._text, starts, sizes), tf.int64, fixed_length=size)

    def take(self, counts: Any, width: Any) -> Span:
        """Moves past `counts` items of `width` bytes, which is at least 1."""
        starts = self.positions
        room = self._limits - starts
        if not (isinstance(width, int) and width == 1):
            room //= width
        fitted = tf.minimum(room, counts if isinstance(counts, int) else tf.maximum(counts, 0))
        self.damaged(fitted != counts, ENDS_EARLY)
        sizes = fitted if isinstance(width, int) and width == 1 else fitted * width
        self.positions = starts + sizes
        return Span(starts, sizes, fitted)

    def joined(self, span: Span) -> tf.Tensor:
        return tf.strings.reduce_join(tf.strings.substr(self._text, span.starts, span.sizes), axis=[1, 0])

    def numbers(self, span: Span, dtype: tf.DType) -> tf.Tensor:
        """Those of all cells, end to end."""
        return decoded(self.joined(span), dtype)

    def _describer(self, opening: str, cause: Cause, width: int, ends: tf.Tensor | None) -> Callable[..., Fault]:
        def describe(index: tf.Tensor) -> Fault:
            cell = index // width if ends is None else owners(ends, index // width)
            field, row = cell // self.row_count(), cell % self.row_count()
            return self._fault(field, [opening, row], [cause] if isinstance(cause, str) else cause(index))

        return describe

    def _fault(self, field: tf.Tensor, opening: Sequence[Any], cause: Sequence[Any]) -> Fault:
        """The first field comes first: those after a bad one are read from the wrong place."""
        places = [place_of(member.path) for member in self.group.fields]
        number = tf.gather(tf.constant(self.group.numbers, tf.int64), field)
        return Fault([*opening, tf.gather(places, field), *cause], number)


def decoded(data: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """The vector of numbers in a string."""
    if dtype in _RAW_DTYPES:
        return tf.io.decode_raw(data, dtype)
    bits = tf.io.decode_raw(data, _INTEGERS_BY_SIZE[dtype.size])
    if dtype.is_quantized or dtype in (tf.uint32, tf.uint64):
        return tf.bitcast(bits, dtype)
    # Bitcast lacks the narrow floats and integers. In a serialized message the last value of a field wins.
    retyped = tensor_pb2.TensorProto(dtype=dtype.as_datatype_enum).SerializeToString()
    return tf.ensure_shape(tf.io.parse_tensor(tf.strings.join([tf.io.serialize_tensor(bits), retyped]), dtype), [None])


def place_of(path: str) -> str:
    return f", {path}: " if path else ": "


def unsigned(lengths: tf.Tensor) -> tf.Tensor:
    """32-bit lengths, which are read as signed, as int64."""
    return tf.cast(tf.bitcast(lengths, tf.uint32), tf.int64)


def ends_of(counts: tf.Tensor) -> tf.Tensor:
    """Where each cell's items end among those of all cells."""
    return tf.cumsum(tf.reshape(counts, [-1]))


def owners(ends: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """For each of `items`, the number of the run that holds it."""
    return tf.raw_ops.UpperBound(sorted_inputs=ends[None], values=items[None], out_type=tf.int64)[0]


def splits_of(lengths: tf.Tensor) -> tf.Tensor:
    """Along the last axis."""
    return tf.pad(tf.cumsum(lengths, axis=-1), [[0, 0]] * (lengths.shape.rank - 1) + [[1, 0]])


def greatest(dtype: tf.DType) -> int:
    """Of a signed integer. `dtype.max` has a bare `except`, which swallows Ctrl-C."""
    return int(2 ** (8 * dtype.size - 1) - 1)
