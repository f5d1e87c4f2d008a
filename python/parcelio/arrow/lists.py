"""Takes Arrow's nested arrays apart into lengths and flat values, and puts them together again."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from parcelio.errors import InputError

MAX_DEPTH = 32
# The types of strings that have offsets, and the bytes of one.
OFFSET_SIZES = {pa.string(): 4, pa.binary(): 4, pa.large_string(): 8, pa.large_binary(): 8}

_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_PLAIN_TYPES = {pa.StructType, *_LIST_TYPES}
# Few of Arrow's kernels take views.
_FOR_VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def is_simple(type_: pa.DataType) -> bool:
    """Whether it is a number, a bool, a date or a string, stored in the usual way."""
    return type(type_) is pa.DataType and type_.id not in _FOR_VIEWS


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, _LIST_TYPES)


def is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(type_: pa.DataType) -> bool:
    return type_ in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(type_)


def has_offsets(type_: pa.DataType) -> bool:
    """Whether it is one of OFFSET_SIZES. Not every type can be hashed."""
    return type(type_) is pa.DataType and type_ in OFFSET_SIZES


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`array` in one chunk, without the encodings that change how values are stored but not what they are."""
    if isinstance(array, pa.ChunkedArray):
        return plain(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks())
    if is_simple(array.type) or type(array.type) in _PLAIN_TYPES:
        return array
    if array.type.id in _FOR_VIEWS:
        return array.cast(_FOR_VIEWS[array.type.id])
    if isinstance(array.type, pa.FixedShapeTensorType) and not array.null_count:
        return _tensor_lists(array)
    if isinstance(array.type, pa.BaseExtensionType):
        return plain(array.storage)
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        runs = np.searchsorted(array.run_ends.to_numpy(), array.offset + np.arange(len(array)), "right")
        return plain(array.values).take(runs)
    if pa.types.is_map(array.type):
        return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    return array


def _tensor_lists(tensors: pa.FixedShapeTensorArray) -> pa.Array:
    shape, values = tensors.type.shape, tensors.storage.flatten()
    order = tensors.type.permutation or []
    if order != sorted(order):
        raise InputError(f"a column of type {tensors.type} is stored transposed; make its tensors contiguous first")
    for size in reversed(shape):
        values = pa.FixedSizeListArray.from_arrays(values, size)
    return values


def shape_of(type_: pa.DataType) -> tuple[int | None, ...]:
    """The length at each level of lists, or None where it is not fixed."""
    return (getattr(type_, "list_size", None), *shape_of(type_.value_type)) if is_list(type_) else ()


def lengths_of(lists: pa.Array) -> np.ndarray:
    """The length of each list. A null counts as empty."""
    if isinstance(lists, pa.ListArray | pa.LargeListArray) and len(lists) and not lists.null_count:
        offsets = lists.offsets.to_numpy()
        return np.subtract(offsets[1:], offsets[:-1], dtype=np.int64)
    import pyarrow.compute as pc  # which takes longer than to read a small dataset

    return np.asarray(pc.list_value_length(lists).fill_null(0), dtype=np.int64)


def items_of(lists: pa.Array) -> pa.Array:
    """As `flatten`, which is a call of Arrow's compute engine, and slow where there are hundreds of columns."""
    if isinstance(lists, pa.ListArray | pa.LargeListArray) and len(lists) and not lists.null_count:
        offsets = lists.offsets
        start = offsets[0].as_py()
        return lists.values.slice(start, offsets[-1].as_py() - start)
    return lists.flatten()


def splits_of(lengths: np.ndarray) -> np.ndarray:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def unnest(array: pa.Array) -> tuple[list[np.ndarray], pa.Array]:
    """The lengths at each level of lists, outermost first, and the values inside the innermost."""
    levels = []
    array = plain(array)
    while is_list(array.type):
        levels.append(lengths_of(array))
        array = plain(items_of(array))
    return levels, array


def nest(levels: Sequence[np.ndarray], values: pa.Array) -> pa.Array:
    """The inverse of `unnest`, as large lists."""
    for lengths in reversed(levels):
        values = pa.LargeListArray.from_arrays(splits_of(lengths), values)
    return values


def row_of(levels: Sequence[np.ndarray], index: int) -> int:
    """The row that holds item `index` of what lies inside `levels`."""
    for lengths in reversed(levels):
        index = int(np.searchsorted(np.cumsum(lengths), index, side="right"))
    return index


def first_true(mask: pa.Array | np.ndarray) -> int | None:
    if isinstance(mask, np.ndarray):
        return int(mask.argmax()) if mask.any() else None
    import pyarrow.compute as pc

    return pc.index(mask, True).as_py() if pc.any(mask).as_py() else None


def positions_in(lengths: np.ndarray) -> np.ndarray:
    """For each item of lists with these lengths, its position in its list."""
    splits = splits_of(lengths)
    return np.arange(splits[-1]) - np.repeat(splits[:-1], lengths)


def first_gap(indexes: pa.Array) -> int | None:
    """The first row of `indexes` that does not count 0, 1, 2 and so on."""
    lengths = lengths_of(indexes)
    index = first_true(indexes.flatten().to_numpy() != positions_in(lengths))
    return None if index is None else row_of([lengths], index)


def fields_of(array: pa.Array) -> list[tuple[str, pa.Array]] | None:
    """The fields of a struct array, or None for any other. A list of structs gives one list for each field."""
    array = plain(array)
    if pa.types.is_struct(array.type):
        return list(zip(array.type.names, array.flatten(), strict=True))
    if not is_list(array.type) or (fields := fields_of(items_of(array))) is None:
        return None
    if pa.types.is_fixed_size_list(array.type) and not array.null_count:
        return [(name, pa.FixedSizeListArray.from_arrays(field, array.type.list_size)) for name, field in fields]
    splits = splits_of(lengths_of(array))
    mask = array.is_null() if array.null_count else None
    return [(name, pa.LargeListArray.from_arrays(splits, field, mask=mask)) for name, field in fields]


def leaves(keys: tuple[str, ...], array: pa.Array) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """The arrays without structs that make up `array`, each with the field names that lead to it."""
    fields = fields_of(array)
    if fields is None:
        yield keys, plain(array)
    for name, field in fields or ():
        yield from leaves((*keys, name), field)


def leaves_of(batch: pa.RecordBatch) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        yield from leaves((name,), column)


def group(items: Sequence[tuple[tuple[str, ...], Any]], make_struct: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    """Nests items by their keys: a dict at the top, and what `make_struct` makes of a dict below."""
    children: dict[str, list[tuple[tuple[str, ...], Any]]] = {}
    for keys, item in items:
        children.setdefault(keys[0], []).append((keys[1:], item))
    return {
        name: make_struct(group(inner, make_struct)) if inner[0][0] else inner[0][1] for name, inner in children.items()
    }


def struct_of(fields: dict[str, pa.Array]) -> pa.StructArray:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def check_depth(name: str, type_: pa.DataType) -> None:
    """Refuses a type that nests deeper than the functions here may recurse."""
    types = [type_]
    for _ in range(MAX_DEPTH + 1):
        types = [outer.field(index).type for outer in types for index in range(outer.num_fields)]
    if types:
        raise InputError(f"column {name!r} nests more than {MAX_DEPTH} levels deep")


def any_in_rows(levels: Sequence[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """For each row, whether `mask` is set for any of its items. `levels` are the lengths that `unnest` gives."""
    for lengths in reversed(levels):
        mask = np.diff(splits_of(mask)[splits_of(lengths)]) > 0
    return mask
