"""Gives a column from a file the dtype, shape and default of its feature, or says which row cannot have them."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from parcelio.arrow import lists
from parcelio.arrow.cells import CellError, filled, shown
from parcelio.arrow.lists import first_true
from parcelio.files.cast.values import typed
from parcelio.files.columns import Column, schema_of
from parcelio.files.decode.blocks import MAX_CELLS, Block
from parcelio.files.decode.source import Source
from parcelio.files.errors import NO_DEFAULT, SourceError
from parcelio.schema.dtypes import arrow_type

Levels = list[np.ndarray]

_MAX_LENGTH = 1 << 31  # Keeps sums of row lengths from overflowing.
_MAX_ADDED_LEVELS = 2  # One for a lone value among lists, and one for gaps among the items.


def conform(block: Block, source: Source, *, compact: bool = False) -> pa.RecordBatch:
    """Every column is large lists. If `compact`, single values may have no list, and any layout of strings instead."""
    columns = source.columns or ()
    arrays: dict[str, pa.Array] = {}
    sparse: dict[str, list[str]] = {}
    for column in columns:
        try:
            arrays[column.name] = _conform(block, source, column, compact)
            if column.indexes:
                _check_indexes(arrays[column.name], arrays[column.indexes[0]], column.indexes[1])
                sparse.setdefault(column.indexes[0], []).append(column.name)
        except CellError as error:
            raise SourceError(f"{block.place(error.index)}, column {shown(column.source)}: {error.problem}") from None
    for name, indexes in sparse.items():
        arrays.update(_in_index_order(arrays, name, indexes))
    if compact:
        return pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays))
    return pa.RecordBatch.from_arrays(list(arrays.values()), schema=schema_of(columns))


def _conform(block: Block, source: Source, column: Column, compact: bool) -> pa.Array:
    array = source.cells(block, column.source, as_list=not column.is_scalar)
    if column.is_required and array.null_count:
        row = first_true(array.is_null()) or 0
        raise CellError(row, "the feature list is missing. With allow_missing=True, it has no steps there")
    if compact and (ready := _single_values(array, column)) is not None:
        return ready
    if (ready := _as_it_is(array, column)) is not None:
        return ready
    if column.depth and array.null_count == len(array):
        return _empty_rows(len(array), column.type)
    levels, values = _typed(array, source, column.source, arrow_type(column.dtype))
    if not levels and column.is_scalar and not column.partitions and (column.default or not values.null_count):
        values = filled(values, column.default[0]) if column.default else values
        return values if compact else pa.LargeListArray.from_arrays(_one_each(len(values)), values)
    if not levels:
        levels, values = _with_gaps_as_lists(levels, values)
    if len(levels) == 1 and column.partitions and _is_stored_flat(block, source, column):
        levels = _partition(levels[0], block, source, column)
    elif values.null_count == len(values) or (not column.fixed and column.depth - len(levels) <= _MAX_ADDED_LEVELS):
        while len(levels) < column.depth:
            levels, values = _with_gaps_as_lists(levels, values)
    if values.null_count and (column.default is None or column.depth):
        row = lists.row_of(levels, first_true(values.is_null()) or 0)
        raise CellError(
            row,
            f"{shown(array[row].as_py())} has an empty item, which needs a default_value, or a feature with one more "
            "level of lists, as `tfparcel infer` gives",
        )
    levels = _shape(levels, column, array, source)
    if column.depth or not column.block_size:
        return lists.nest(levels, values)
    if (empty := first_true(levels[0] == 0)) is None and not values.null_count:
        return lists.nest(levels, values)
    if column.default is None:
        raise CellError(empty or 0, NO_DEFAULT)
    stored = np.repeat(levels[0] > 0, column.block_size)
    is_given = stored.copy()
    is_given[stored] = np.asarray(values.is_valid())
    defaults = len(values) + np.tile(np.arange(column.block_size), len(levels[0]))
    values = pa.concat_arrays([values, pa.array(column.default, values.type)])
    values = values.take(np.where(is_given, np.cumsum(stored) - 1, defaults))
    return lists.nest([np.full(len(levels[0]), column.block_size)], values)


def _single_values(array: pa.Array, column: Column) -> pa.Array | None:
    """A column of one value a row as it is stored, or strings with the default in their gaps."""
    if not column.is_scalar:
        return None
    if column.dtype != "string":
        if array.type != arrow_type(column.dtype) or (array.null_count and not column.default):
            return None
        return filled(array, column.default[0]) if column.default else array
    is_coded = isinstance(array, pa.DictionaryArray)
    if not (is_coded or lists.has_offsets(array.type)):
        return None
    if not array.null_count:
        return array
    if column.default is None:
        return None
    if not is_coded:
        return array.cast(pa.large_binary()).fill_null(column.default[0])
    entries = pa.concat_arrays([array.dictionary.cast(pa.binary()), pa.array(column.default, pa.binary())])
    return pa.DictionaryArray.from_arrays(array.indices.fill_null(len(entries) - 1), entries, safe=False)


def _as_it_is(array: pa.Array, column: Column) -> pa.Array | None:
    """Most columns of a typed file are single values or plain lists, without gaps, and have their dtype already."""
    if array.null_count or column.fixed or column.partitions:
        return None
    type_ = column.type.value_type
    if column.depth == 0 and array.type == type_:
        return pa.LargeListArray.from_arrays(_one_each(len(array)), array)
    if column.depth == 1 and array.type in (column.type, pa.list_(type_)) and not array.values.null_count:
        return array.cast(column.type) if isinstance(array, pa.ListArray) else array
    return None


@functools.lru_cache(maxsize=16)
def _one_each(rows: int) -> pa.Array:
    return pa.array(np.arange(rows + 1))


@functools.lru_cache(maxsize=16)
def _empty_rows(rows: int, type_: pa.DataType) -> pa.Array:
    """Shared, because most columns of a file with thousands of keys are absent from any one block."""
    return pa.LargeListArray.from_arrays(np.zeros(rows + 1, np.int64), pa.array([], type_.value_type))


def _typed(array: pa.Array, source: Source, name: str, type_: pa.DataType) -> tuple[Levels, pa.Array]:
    levels, values = lists.unnest(array)
    try:
        return levels, typed(values, type_, source.style_of(name), source.time_types.get(name))
    except CellError as error:
        raise CellError(lists.row_of(levels, error.index), error.problem) from None


def _with_gaps_as_lists(levels: Levels, values: pa.Array) -> tuple[Levels, pa.Array]:
    """One more level, in which a value is a list of one and a null a list of none."""
    if not values.null_count:
        return [*levels, np.ones(len(values), np.int64)], values
    return [*levels, np.asarray(values.is_valid()).astype(np.int64)], values.drop_null()


def _is_stored_flat(block: Block, source: Source, column: Column) -> bool:
    keys = column.partition_keys
    return source.stores_flat or not keys or any(source.name_of(key) in block.nodes for key in keys)


def _partition(counts: np.ndarray, block: Block, source: Source, column: Column) -> Levels:
    """The levels of a ragged column that is stored flat, as tf.train.Example has it. `counts` is each row's values."""
    levels: Levels = []
    scale = column.block_size
    for kind, key in reversed(column.partitions):
        if kind == "uniform":
            sizes = counts // (key * scale)
            lengths, what = np.full(sizes.sum(), key), f"rows of {key}"
        else:
            sizes, lengths = _as_lengths(kind, key, *_partition_cells(block, source, key), counts // scale)
            what = f"the row {kind} in {key!r}"
        sums = np.diff(lists.splits_of(lengths * scale)[lists.splits_of(sizes)])
        if (row := first_true(sums != counts)) is not None:
            raise CellError(row, f"{what} cover {sums[row]} items, but there are {counts[row]}")
        levels.insert(0, lengths * scale)
        counts, scale = sizes, 1
    return [counts, *levels]


def _partition_cells(block: Block, source: Source, key: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        levels, values = _typed(source.cells(block, key, as_list=True), source, key, pa.int64())
    except CellError as error:
        raise CellError(error.index, f"in its row partition {key!r}, {error.problem}") from None
    if not levels:
        levels, values = _with_gaps_as_lists(levels, values)
    if len(levels) > 1 or values.null_count:
        raise CellError(0, f"its row partition {key!r} has nested lists or empty items")
    return levels[0], values.to_numpy()


def _as_lengths(
    kind: str, key: str, sizes: np.ndarray, numbers: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many inner lists each row has, and their lengths. A row has `sizes` of the `numbers`, and `items` items."""

    def refuse(wrong: np.ndarray, values: np.ndarray, what: str) -> None:
        if (index := first_true(wrong)) is not None:
            raise CellError(lists.row_of([sizes], index), f"{key!r} has the impossible {what} {values[index]}")

    refuse((numbers < 0) | (numbers > _MAX_LENGTH), numbers, "length" if kind == "lengths" else "number")
    if kind == "lengths":
        return sizes, numbers
    is_first = lists.positions_in(sizes) == 0
    is_last = np.roll(is_first, -1)
    steps = numbers - np.where(is_first, 0, np.roll(numbers, 1))
    refuse(steps < 0, numbers, "number")
    if kind == "limits":
        return sizes, steps
    if kind == "rowids":
        counts = np.zeros(len(sizes), np.int64)
        counts[sizes > 0] = numbers[is_last] + 1
        refuse(np.cumsum(steps) > len(numbers) + MAX_CELLS, numbers, "number")
        return counts, np.bincount(numbers + np.repeat(lists.splits_of(counts)[:-1], sizes), minlength=counts.sum())
    refuse(is_first & (numbers != 0), numbers, "first number")
    if kind == "splits":
        return np.maximum(sizes - 1, 0), steps[~is_first]
    lengths = np.where(is_last, np.repeat(items, sizes), np.roll(numbers, -1)) - numbers
    refuse(lengths < 0, numbers, "number")
    return sizes, lengths


def _shape(levels: Levels, column: Column, array: pa.Array, source: Source) -> Levels:
    """Checks the fixed dimensions, which a file may hold nested or flat, and flattens them."""
    depth = max(column.depth, 1)
    # A dense column's outermost list is its first fixed dimension.
    inner = column.fixed if column.depth else column.fixed[1:]
    has_steps = source.stores_flat and len(levels) == depth + 1
    if has_steps:  # A step of a SequenceExample holds one whole block.
        inner = (math.prod(inner),)
    if len(levels) not in (depth, depth + len(inner)):
        if (row := first_true(levels[0] > 0)) is None:
            return [levels[0], *[np.zeros(0, np.int64)] * (depth - 1)]
        found = shown(array[row].as_py())
        raise CellError(row, f"{found} does not have the feature's {column.depth + len(column.fixed)} levels of lists")
    levels = list(levels)
    values_per_item = math.prod(inner) if len(levels) > depth else 1
    uniform = [key if kind == "uniform" else None for kind, key in column.partitions]
    for axis, size in enumerate([*(uniform or [None] * (depth - 1)), *inner][: len(levels) - 1], 1):
        if size is not None and (index := first_true(levels[axis] != size)) is not None:
            problem = f"an inner list has {levels[axis][index]} items, but the feature's shape needs {size}"
            if has_steps:
                problem += ". It is a feature list: ask for it in `sequence_features`, or as a list of lists"
            raise CellError(lists.row_of(levels[:axis], index), problem)
    del levels[depth:]
    counts = levels[-1] = levels[-1] * values_per_item
    size = column.block_size
    wrong = counts % size != 0 if column.depth else (counts != size) & (counts != 0)
    if (index := first_true(wrong)) is not None:
        row = lists.row_of(levels[:-1], index)
        needed = f"a multiple of {size}" if column.depth else size
        raise CellError(row, f"{shown(array[row].as_py())} has {counts[index]} values, but the feature takes {needed}")
    return levels


def _check_indexes(indexes: pa.Array, values: pa.Array, size: int) -> None:
    lengths, expected = lists.lengths_of(indexes), lists.lengths_of(values)
    if (row := first_true(lengths != expected)) is not None:
        raise CellError(row, f"there are {lengths[row]} indices for {expected[row]} values")
    flat = indexes.flatten().to_numpy()
    if (index := first_true((flat < 0) | (flat >= size))) is not None:
        raise CellError(lists.row_of([lengths], index), f"the index {flat[index]} is outside the feature's size {size}")


def _in_index_order(arrays: Mapping[str, pa.Array], values: str, indexes: Sequence[str]) -> dict[str, pa.Array]:
    """Sorts a sparse feature's entries in each row, as most ops on sparse tensors assume."""
    lengths = lists.lengths_of(arrays[values])
    keys = [arrays[name].flatten().to_numpy() for name in reversed(indexes)]
    order = np.lexsort([*keys, np.repeat(np.arange(len(lengths)), lengths)])
    return {name: lists.nest([lengths], arrays[name].flatten().take(order)) for name in (values, *indexes)}
