"""The values that rows give for one field, checked against it: as tensors in JSON, or as that part of each row."""

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from parcelio.client import elements
from parcelio.client.specs_file import SignatureField
from parcelio.errors import InputError

_T = TypeVar("_T")

_MAX_RANK = 254  # TensorFlow's own
LISTS = {list, tuple}


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def by_column(field: SignatureField, values: Sequence[Any], check: Callable[[Sequence[Any]], _T]) -> _T:
    """Checks all rows at once. Only if that fails, it checks each, to name the first that is at fault."""
    try:
        return check(values)
    except InputError:
        for row, value in enumerate(values):
            with at(f"row {row}, {field.path}" if field.path else f"row {row}"):
                check([value])
        raise


class NestedColumn:
    """A dense, ragged or shape field."""

    def __init__(self, field: SignatureField, values: Sequence[Any]) -> None:
        self._port, self._rows = field, len(values)
        if field.shape is None:
            self._sizes: list[int | None] = [None] * max([field.ragged_rank, *map(depth_of, values)])
        else:
            self._sizes = list(field.shape[1:])
        if field.ragged_rank:
            values = [[] if value is None else value for value in values]
        self._levels, self._values = by_column(field, values, self._flattened)
        self._inner = [size or 0 for size in self._sizes[field.ragged_rank :]]

    def _flattened(self, items: Sequence[Any]) -> tuple[list[list[int]], list[Any]]:
        """The lengths of the lists on each axis, and the elements. The first list on a dense axis settles its size."""
        levels = []
        for axis, size in enumerate(self._sizes):
            lengths, items = unnested(items)
            if size is None and lengths and axis >= self._port.ragged_rank:
                size = self._sizes[axis] = lengths[0]
            if size is not None and (wrong := set(lengths) - {size}):
                raise InputError(f"expected a list of {size} in dimension {axis + 1}, found one of {min(wrong)}")
            levels.append(lengths)
        return levels, [] if self._port.kind == "shape" else elements.checked(items, self._port.dtype)

    def tensors(self) -> list[Any]:
        all_splits = list(map(splits_of, self._levels[: self._port.ragged_rank]))
        shape = [all_splits[-1][-1] if all_splits else self._rows, *self._inner]
        if self._port.kind == "shape":
            return [*all_splits, shape]
        return [reshaped(elements.to_json(self._values, self._port.dtype), shape), *all_splits]

    def record_parts(self) -> list[list[bytes]]:
        """The pieces of this field's bytes, each with an item for each row."""
        field, inner = self._port, elements.to_bytes(self._inner, "uint64")
        starts: Sequence[int] = range(self._rows + 1)  # of each row, among the lists of one axis
        parts = [elements.to_row_bytes(self._levels[0], "uint64", starts)] if field.ragged_rank else []
        if inner or field.kind == "shape":
            parts.append([inner] * self._rows)
        for axis, lengths in enumerate(self._levels):
            if 0 < axis < field.ragged_rank:
                own = (itertools.accumulate(each, initial=0) for each in cut(lengths, starts))
                splits = list(itertools.chain.from_iterable(own))
                ends = [start + row for row, start in enumerate(starts)]  # Each row has one more split than lists.
                parts.append(elements.to_row_bytes(splits, field.splits_dtype, ends))
            starts = list(map(splits_of(lengths).__getitem__, starts))
        if field.kind != "shape":
            parts.append(elements.to_row_bytes(self._values, field.dtype, starts))
        return parts


def unnested(lists: Sequence[Any]) -> tuple[list[int], list[Any]]:
    """The length of each list, and the items of all."""
    if not elements.types_of(lists) <= LISTS:
        lists = list(map(as_list, lists))
    return list(map(len, lists)), functools.reduce(operator.iadd, lists, [])


def splits_of(lengths: Sequence[int]) -> list[int]:
    return list(itertools.accumulate(lengths, initial=0))


def cut(items: Sequence[Any], splits: Sequence[int]) -> list[Any]:
    """The inverse of `unnested`."""
    return [items[start:stop] for start, stop in itertools.pairwise(splits)]


def as_list(value: Any) -> Sequence[Any]:
    value = elements.plain(value)
    if not isinstance(value, list | tuple):
        raise InputError(f"expected a list, found {elements.described(value)}")
    return value


def depth_of(value: Any) -> int:
    """How many lists lead to the first element."""
    depth = 0
    while isinstance(value := elements.plain(value), list | tuple) and depth < _MAX_RANK:
        depth, value = depth + 1, value[0] if value else None
    return depth


def reshaped(values: list[Any], shape: Sequence[int]) -> list[Any]:
    for axis in range(len(shape) - 1, 0, -1):
        size = shape[axis]
        groups = zip(*[iter(values)] * size, strict=True) if values else [()] * math.prod(shape[:axis])
        values = list(map(list, groups))
    return values
