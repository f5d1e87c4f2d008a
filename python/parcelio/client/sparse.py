"""The values that rows give for a sparse field, checked against it: as tensors in JSON, or as that part of each row."""

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from parcelio.client import columns, elements, index_text
from parcelio.client.specs_file import SignatureField
from parcelio.errors import InputError

_KEYS = {"indices", "values", "dense_shape"}
_MAX_SIZE = 2**62


class _Entries(NamedTuple):
    """Those of all rows, one after another."""

    lengths: list[int]
    values: list[Any]
    numbers: list[int] | None  # of their indices within rows. None if each row's entries are its first places
    sizes: list[int]  # the dense shape of a row


class SparseColumn:
    """A row is a list, or a dict of "indices", "values" and perhaps "dense_shape"."""

    def __init__(self, field: SignatureField, values: Sequence[Any]) -> None:
        self._dtype = field.dtype
        self._known = [None] if field.shape is None else field.shape[1:]
        self._entries = columns.by_column(field, values, self._checked)

    def tensors(self) -> list[Any]:
        lengths, values, numbers, sizes = self._entries
        indices = index_text.of_lists(lengths) if numbers is None else index_text.of_numbers(lengths, numbers)
        return [indices, elements.to_json(values, self._dtype), [len(lengths), *sizes]]

    def record_parts(self) -> list[list[bytes]]:
        lengths, values, numbers, sizes = self._entries
        splits = columns.splits_of(lengths)
        if numbers is None:
            places = elements.to_bytes(range(max(lengths, default=0)), "int64")
            indices = [places[: 8 * length] for length in lengths]
        else:
            indices = elements.to_row_bytes(numbers, "int64", [split * len(sizes) for split in splits])
        heads = {length: elements.to_bytes([*sizes, length], "int64") for length in set(lengths)}
        return [[heads[length] for length in lengths], indices, elements.to_row_bytes(values, self._dtype, splits)]

    def _checked(self, rows: Sequence[Any]) -> _Entries:
        if any(issubclass(kind, Mapping) for kind in elements.types_of(rows)):
            entries = self._of_dicts([row if isinstance(row, (dict, Mapping)) else self._as_dict(row) for row in rows])
        else:
            entries = self._of_lists(rows)
        return entries._replace(values=elements.checked(entries.values, self._dtype))

    def _of_lists(self, rows: Sequence[Any]) -> _Entries:
        lengths, values = columns.unnested([() if row is None else row for row in rows])
        if values and len(self._known) != 1:
            raise InputError("expected a dict of 'indices' and 'values', found a list")
        longest = max(lengths, default=0)
        sizes = [longest if size is None else size for size in self._known]
        if values and longest > sizes[0]:
            raise InputError(f"an index is outside the dense shape {sizes}")
        return _Entries(lengths, values, None, sizes)

    def _as_dict(self, row: Any) -> dict[str, Any]:
        values = self._of_lists([row]).values
        return {"indices": list(range(len(values))), "values": values}

    def _of_dicts(self, rows: Sequence[Mapping[str, Any]]) -> _Entries:
        for names in set(map(tuple, rows)):
            if not {"indices", "values"} <= set(names) <= _KEYS:
                raise InputError(
                    f"expected the keys 'indices', 'values' and perhaps 'dense_shape', found {list(names)}"
                )
        rank = len(self._known)
        lengths, values = columns.unnested([row["values"] for row in rows])
        counts, indices = columns.unnested([row["indices"] for row in rows])
        numbers = _numbers_of(indices, rank)
        if counts != lengths:
            raise InputError(f"there are {len(indices)} indices, but {len(values)} values")
        axes = [numbers[axis::rank] for axis in range(rank)]
        sizes = self._sizes(rows, lengths, axes)
        # A model requires each row's entries in order.
        keys = axes[0] if rank == 1 else list(zip(*axes, strict=True)) or [()] * len(values)
        if not _rise_in_each_row(keys, lengths):
            order = _order(keys, lengths)
            values = list(map(values.__getitem__, order))
            for axis, own in enumerate(axes):
                numbers[axis::rank] = map(own.__getitem__, order)
        return _Entries(lengths, values, numbers, sizes)

    def _sizes(self, rows: Sequence[Mapping[str, Any]], lengths: list[int], axes: list[list[int]]) -> list[int]:
        """The dense shape that holds all rows. Each must lie within the spec's, and within its own if it has one."""
        rank, is_given = len(axes), ["dense_shape" in row for row in rows]
        given = _numbers_of([row["dense_shape"] for row in itertools.compress(rows, is_given)], rank)
        sizes, fit = [], True
        for axis, (known, indices) in enumerate(zip(self._known, axes, strict=True)):
            stated, needed = given[axis::rank], max(indices, default=-1) + 1
            if known is not None and set(stated) - {known}:
                raise InputError(f"the dense shape is {given[:rank]}, but the spec has {self._known}")
            sizes.append(max([needed, *stated]) if known is None else known)
            fit &= needed <= sizes[-1]
            if needed > min(stated, default=needed):
                spans = itertools.compress(itertools.pairwise(columns.splits_of(lengths)), is_given)
                own = (max(indices[start:stop], default=-1) for start, stop in spans)
                fit &= all(map(operator.lt, own, stated))
        if not fit:
            raise InputError(f"an index is outside the dense shape {given[:rank] or sizes}")
        return sizes


def _numbers_of(positions: Sequence[Any], rank: int) -> list[int]:
    """Those of indices or shapes within one row, flat. In one dimension, each may be a bare number."""
    types = elements.types_of(positions)
    if rank == 1 and types <= {int}:
        lengths, numbers = [1], list(positions)
    else:
        if not types <= columns.LISTS:
            positions = [one if isinstance(one, list | tuple) else [one] for one in map(elements.plain, positions)]
        lengths, numbers = columns.unnested(positions)
        numbers = elements.checked(numbers, "int64")
    if set(lengths) - {rank} or (numbers and not 0 <= min(numbers) <= max(numbers) < _MAX_SIZE):
        listed = ([one] if isinstance(one, int) else one for one in positions)
        wrong = next(one for one in listed if len(one) != rank or not all(0 <= number < _MAX_SIZE for number in one))
        raise InputError(f"expected an index of {rank} numbers from 0 to 2^62, found {list(map(int, wrong))}")
    return numbers


def _rise_in_each_row(keys: Sequence[Any], lengths: Sequence[int]) -> bool:
    rises = [True, *map(operator.lt, keys, keys[1:]), True]
    for start in itertools.accumulate(lengths):
        rises[start] = True
    return all(rises)


def _order(keys: Sequence[Any], lengths: Sequence[int]) -> list[int]:
    """The places of the entries, sorted within each row."""
    order: list[int] = []
    for start, stop in itertools.pairwise(columns.splits_of(lengths)):
        own = keys[start:stop]
        if len(set(own)) < len(own):
            twice = next(one for one, other in itertools.pairwise(sorted(own)) if one == other)
            raise InputError(f"the index {[twice] if isinstance(twice, int) else list(twice)} is given twice")
        order += sorted(range(start, stop), key=keys.__getitem__)
    return order
