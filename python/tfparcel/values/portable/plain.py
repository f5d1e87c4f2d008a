"""Reads the commonest fields, which are numbers, strings and lists of either, with the fewest ops.

A small request costs what its ops cost to start. So each such field is measured once, as the walk passes it, and then
one op cuts the bytes of them all out of the rows.
"""

import functools
import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfparcel import errors
from tfparcel.specs import Field
from tfparcel.values.portable.checks import Checks, Fault
from tfparcel.values.portable.cursor import ENDS_EARLY, decoded, greatest, place_of, splits_of, unsigned
from tfparcel.values.portable.groups import item_size
from tfparcel.values.portable.walk import Place, Walk, traced_step

_WORD, _HALF = 8, 4
_MAX_ITEM_SIZE = 1 << 26  # so that the bytes of 2^32 items do not overflow


def is_plain(field: Field) -> bool:
    is_list = field.kind == "ragged" and field.ragged_rank == 1 and field.shape[1] is None
    if not (is_list or field.kind == "dense") or field.dtype == tf.bool:
        return False
    return field.shape.rank == 1 + is_list if field.dtype == tf.string else 0 < item_size(field) <= _MAX_ITEM_SIZE


class _Cut(NamedTuple):
    number: int  # of the field, in the layout
    start: Place
    stop: Place
    expected: bytes = b""  # for bytes that are only checked
    cause: str = ""  # if they are others


class PlainFields:
    """The reader of a layout's plain fields.

    Call `add` as the walk reaches each field, `check` when it has ended, and `components` once the checks passed.
    """

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._fields: dict[int, Field] = {}
        self._ends: list[Place] = []
        self._counts: dict[int, tf.Tensor] = {}  # of each list's items
        self._splits: list[tuple[list[int], tf.Tensor]] = []  # a table for each dtype, with its fields
        self._lengths: dict[int, tf.Tensor] = {}  # of all strings of each field of lists
        self._header: list[_Cut] = []
        self._high_words: list[_Cut] = []  # of counts: no row has room for 2^32 items
        self._dimensions: list[_Cut] = []
        self._elements: list[_Cut] = []
        self._strings: list[_Cut] = []  # the fields of one string a row

    def expect(self, start: Place, content: bytes) -> None:
        """Sets off an alarm for a row whose header has other bytes there."""
        self._header.append(_Cut(-1, start, start.plus(len(content)), content))

    def add(self, number: int, field: Field) -> None:
        """Moves the walk past `field`."""
        walk, start, cuts = self._walk, self._walk.here, self._elements
        self._fields[number] = field
        if field.ragged_rank:
            self._high_words.append(_Cut(number, start.plus(_HALF), start.plus(_WORD), bytes(_HALF), ENDS_EARLY))
            start = start.plus(_WORD)
        for axis in range(field.ragged_rank + 1, field.shape.rank):
            cause = f"dimension {axis} is not {field.shape[axis]}, as the spec says"
            self._dimensions.append(_Cut(number, start, start.plus(_WORD), struct.pack("<q", field.shape[axis]), cause))
            start = start.plus(_WORD)
        if field.dtype == tf.string and field.ragged_rank:
            self._counts[number], self._lengths[number], *bounds = walk.measure(_step(_measure_strings))
            start, stop = map(walk.mark, bounds)
        elif field.dtype == tf.string:
            _, end = walk.measure(_step(_measure_items, 1), 1)
            cuts, start, stop = self._strings, start.plus(_HALF), walk.mark(end).plus(_HALF)
        elif field.ragged_rank:
            self._counts[number], end = walk.measure(_step(_measure_items, 1), item_size(field) * field.dtype.size)
            stop = walk.mark(end).plus(start.gap - walk.here.gap)
        else:
            stop = start.plus(item_size(field) * field.dtype.size)
        cuts.append(_Cut(number, start, stop))
        self._ends.append(stop)
        walk.here = stop

    def check(self, checks: Checks, *, ends_are_implied: bool) -> None:
        """With `ends_are_implied`, another check fails wherever a field runs past the end of its row."""
        walk, fixed = self._walk, [*self._header, *self._high_words, *self._dimensions]
        kinds = [fixed, self._elements, self._strings]
        cuts = [cut for kind in kinds for cut in kind]
        bounds = walk.positions([*(cut.start for cut in cuts), *(cut.stop for cut in cuts)])
        starts, stops = tf.split(tf.minimum(bounds, walk.limits), 2)
        table, edges = tf.strings.substr(walk.text, starts, stops - starts), itertools.accumulate(map(len, kinds))
        # Grappler gets the shapes of tf.split wrong here, and then leaves the whole graph as it is.
        found, self._element_bytes, self._string_bytes = (
            table[edge - len(kind) : edge] for edge, kind in zip(edges, kinds, strict=True)
        )
        checks.alarm(tf.not_equal(found, [[cut.expected] for cut in fixed]))
        first, second = len(self._header), len(fixed) - len(self._dimensions)
        self._describe_fixed(checks, self._high_words, lambda: found[first:second], "damaged row ", errors.data_loss)
        self._describe_fixed(checks, self._dimensions, lambda: found[second:], "row ", errors.invalid_argument)

        def ends_late() -> tf.Tensor:
            return walk.positions(self._ends) > walk.limits

        if self._fields:
            describe = self._describer("damaged row ", list(self._fields), [ENDS_EARLY] * len(self._fields))
            checks.refuse(ends_late if ends_are_implied else ends_late(), describe, errors.data_loss)

        for dtype in (tf.int64, tf.int32):
            if numbers := [number for number in self._counts if self._fields[number].splits_dtype == dtype]:
                splits = splits_of(tf.concat([self._counts[number] for number in numbers], 0))
                self._splits.append((numbers, tf.cast(splits, dtype)))
                if dtype == tf.int32:
                    causes = ["the batch has more values than int32 row splits can hold"] * len(numbers)
                    checks.refuse(splits[:, 1:] > greatest(dtype), self._describer("row ", numbers, causes))

    def components(self) -> dict[int, list[tf.Tensor]]:
        values: dict[int, tf.Tensor] = {}
        if self._strings:
            values |= _by_number(self._strings, self._string_bytes)
        if self._elements:
            joined = _by_number(self._elements, tf.strings.reduce_join(self._element_bytes, axis=1))
            values |= {number: self._values(number, data) for number, data in joined.items()}
        splits: dict[int, tf.Tensor] = {}
        for numbers, table in self._splits:
            splits.update(zip(numbers, tf.unstack(table, len(numbers)), strict=True))
        return {
            number: [values[number], splits[number]] if field.ragged_rank else [values[number]]
            for number, field in self._fields.items()
        }

    def _values(self, number: int, data: tf.Tensor) -> tf.Tensor:
        field = self._fields[number]
        if (lengths := self._lengths.get(number)) is not None:
            return tf.strings.substr(data, tf.cumsum(lengths, exclusive=True), lengths)
        values, inner = decoded(data, field.dtype), field.shape[field.ragged_rank + 1 :].as_list()
        return tf.reshape(values, [-1, *inner]) if inner else values

    def _describe_fixed(
        self,
        checks: Checks,
        cuts: list[_Cut],
        found: Callable[[], tf.Tensor],
        opening: str,
        error: Callable[[str], Exception],
    ) -> None:
        if not cuts:
            return
        describer = self._describer(opening, [cut.number for cut in cuts], [cut.cause for cut in cuts])

        def describe(index: tf.Tensor) -> Fault:
            """Where the row ends within these bytes, that is the fault to report."""
            message, rank = describer(index)
            is_short = tf.strings.length(tf.gather(tf.reshape(found(), [-1]), index)) < len(cuts[0].expected)
            return Fault(message, rank + tf.cast(is_short, tf.int64))

        checks.refuse(lambda: tf.not_equal(found(), [[cut.expected] for cut in cuts]), describe, error)

    def _describer(self, opening: str, numbers: Sequence[int], causes: Sequence[str]) -> Callable[[tf.Tensor], Fault]:
        """For a table of [numbers, rows]."""

        def describe(index: tf.Tensor) -> Fault:
            rows = tf.size(self._walk.limits, tf.int64)
            texts = [place_of(self._fields[number].path) + cause for number, cause in zip(numbers, causes, strict=True)]
            rank = tf.gather(tf.constant(numbers, tf.int64), index // rows)
            return Fault([opening, index % rows, tf.gather(texts, index // rows)], rank)

        return describe


def skip_sparse(walk: Walk, field: Field) -> None:
    """Moves the walk past a sparse field, which is measured as a list is. Its group reads and checks it."""
    index_bytes = _WORD * (field.shape.rank - 1)  # of each entry, and of the row's dimensions
    walk.here = walk.here.plus(index_bytes)
    if field.dtype == tf.string:
        walk.here = walk.mark(walk.measure(_step(_measure_sparse_strings, 1), index_bytes)[-1])
    else:
        walk.here = walk.mark(walk.measure(_step(_measure_items, 1), index_bytes + field.dtype.size)[-1]).plus(_WORD)


def _by_number(cuts: list[_Cut], table: tf.Tensor) -> dict[int, tf.Tensor]:
    return dict(zip((cut.number for cut in cuts), tf.unstack(table, len(cuts)), strict=True))


@functools.cache
def _step(measure: Callable[..., Any], numbers: int = 0) -> Callable[..., Any]:
    return traced_step(measure, numbers)


def _read_counts(text: tf.Tensor, start: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """Four bytes, padded to eight, so that they are unsigned and no product with them overflows."""
    sizes = tf.minimum(limits, _HALF)  # 4 for every row that has a header. Grappler shares these among all fields
    words = tf.io.decode_raw(tf.strings.substr(text, start, sizes), tf.int64, fixed_length=_WORD)
    return tf.reshape(words, [1, -1])


def _measure_items(text: tf.Tensor, start: tf.Tensor, limits: tf.Tensor, width: tf.Tensor) -> list[tf.Tensor]:
    """Their number, and where the field would end without the numbers that it starts with."""
    counts = _read_counts(text, start, limits)
    return [counts, start + counts * width]


def _measure_strings(text: tf.Tensor, start: tf.Tensor, limits: tf.Tensor) -> list[tf.Tensor]:
    """Their number, the lengths of all, and where their bytes start and stop."""
    return _measure_texts(text, _read_counts(text, start, limits), start + _WORD, limits)


def _measure_sparse_strings(text: tf.Tensor, start: tf.Tensor, limits: tf.Tensor, width: tf.Tensor) -> list[tf.Tensor]:
    counts, indices_end = _measure_items(text, start, limits, width)
    return _measure_texts(text, counts, indices_end + _WORD, limits)


def _measure_texts(text: tf.Tensor, counts: tf.Tensor, body: tf.Tensor, limits: tf.Tensor) -> list[tf.Tensor]:
    inside = tf.minimum(body, limits)
    fitted = tf.minimum(counts, tf.bitwise.right_shift(limits - inside, 2))
    data = tf.strings.reduce_join(tf.strings.substr(text, inside, fitted * _HALF), axis=[1, 0])
    lengths = unsigned(tf.io.decode_raw(data, tf.int32))
    offsets, ends = splits_of(lengths), tf.cumsum(fitted, axis=1)
    first = body + counts * _HALF
    return [counts, lengths, first, first + (tf.gather(offsets, ends) - tf.gather(offsets, ends - fitted))]
