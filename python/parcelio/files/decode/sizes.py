"""Cuts and joins batches by the bytes that their rows take once every encoding is undone."""

import types
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from parcelio.arrow import lists
from parcelio.arrow.cells import filled, stored_numbers
from parcelio.files.errors import SourceError
from parcelio.files.options import ReadOptions

BLOCK_BYTES = 8 << 20
MAX_BLOCK_ROWS = 32768
MAX_UNIT_BYTES = 192 << 20  # Of what Arrow can only decode whole. It may hold two copies.

_ITEM_BYTES = 8  # An offset, or a number in its widest type.
_OFFSETS = {type_.id: f"i{size}" for type_, size in lists.OFFSET_SIZES.items()}

Strings = Mapping[str, pa.DataType]
_NO_STRINGS: Strings = types.MappingProxyType({})


def check_unit(path: str, what: str, size: int, options: ReadOptions) -> None:
    if size > MAX_UNIT_BYTES and options.memory_limit:
        raise SourceError(
            f"{path}: {what} takes {size >> 20} MiB and can only be decoded whole, but the limit is "
            f"{MAX_UNIT_BYTES >> 20} MiB. Write the file in smaller parts, or pass --no-memory-limit"
        )


def in_blocks(
    batches: Iterable[pa.RecordBatch], path: str, options: ReadOptions, strings: Strings = _NO_STRINGS
) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of about BLOCK_BYTES, or of one row where that is larger.

    Checkpoints count these batches. So a column among `strings` is weighed as that type, even if it is a dictionary.
    """
    for batch in _joined(batches, strings):
        for offset in range(0, batch.num_rows, MAX_BLOCK_ROWS):
            part = batch.slice(offset, MAX_BLOCK_ROWS)
            sizes = np.zeros(part.num_rows, np.int64) + sum(
                _string_lengths(array) + _ITEM_BYTES if _is_coded(name, array, strings) else _row_bytes(array)
                for name, array in zip(part.column_names, part.columns, strict=True)
            )
            check_unit(path, "a row", int(sizes.max()), options)
            ends = np.cumsum(sizes)
            start = 0
            while start < part.num_rows:
                stop = max(int(np.searchsorted(ends, ends[start] + 2 * BLOCK_BYTES - sizes[start], "right")), start + 1)
                yield part.slice(start, stop - start)
                start = stop


def _joined(batches: Iterable[pa.RecordBatch], strings: Strings) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    size = rows = 0
    for batch in batches:
        more = _buffer_bytes(batch, strings) if batch.num_rows < MAX_BLOCK_ROWS else BLOCK_BYTES + 1
        if held and (size + more > BLOCK_BYTES or rows + batch.num_rows > MAX_BLOCK_ROWS):
            yield from _as_one(held, strings)
            held, size, rows = [], 0, 0
        held.append(batch)
        size, rows = size + more, rows + batch.num_rows
        if size > BLOCK_BYTES:  # It is not kept while the next is decoded.
            yield held.pop()
            size = rows = 0
    yield from _as_one(held, strings)


def _as_one(batches: list[pa.RecordBatch], strings: Strings) -> list[pa.RecordBatch]:
    """Each row group has its own dictionaries, and merging those takes longer than expanding them."""
    return concatenated([_expanded(batch, strings) for batch in batches]) if len(batches) > 1 else batches


def _expanded(batch: pa.RecordBatch, strings: Strings) -> pa.RecordBatch:
    for at, field in enumerate(batch.schema if strings else ()):
        if _is_coded(field.name, array := batch.column(at), strings):
            batch = batch.set_column(at, field.with_type(strings[field.name]), array.cast(strings[field.name]))
    return batch


def _is_coded(name: str, array: pa.Array, strings: Strings) -> bool:
    return name in strings and isinstance(array, pa.DictionaryArray)


def _buffer_bytes(batch: pa.RecordBatch, strings: Strings) -> int:
    if not strings or not any(map(pa.types.is_dictionary, batch.schema.types)):
        return int(batch.get_total_buffer_size())
    rows, columns = batch.num_rows, enumerate(zip(batch.column_names, batch.columns, strict=True))
    coded = {at: (array, strings[name]) for at, (name, array) in columns if _is_coded(name, array, strings)}
    size: int = batch.select([at for at in range(batch.num_columns) if at not in coded]).get_total_buffer_size()
    for array, type_ in coded.values():
        lengths, validity = _string_lengths(array), -(-rows // 8) if array.null_count else 0
        size += lists.OFFSET_SIZES[type_] * (rows + 1) + validity
        size += lengths * rows if isinstance(lengths, int) else int(lengths.sum())
    return size


def _string_lengths(coded: pa.DictionaryArray) -> np.ndarray | int:
    if coded.null_count == len(coded):
        return 0
    offsets = _offsets(coded.dictionary)
    lengths = offsets[1:] - offsets[:-1]
    if not coded.null_count and (lengths == lengths[0]).all():
        return int(lengths[0])
    # A null gets the entry after the last.
    return np.append(lengths.astype(np.int64), 0).take(stored_numbers(filled(coded.indices, len(lengths))))


def _offsets(strings: pa.Array) -> np.ndarray:
    count = strings.offset + len(strings) + 1
    return np.frombuffer(strings.buffers()[1], _OFFSETS[strings.type.id], count)[strings.offset :]


def concatenated(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    try:
        return [pa.concat_batches(batches)] if len(batches) > 1 and batches[0].num_columns else batches
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Their dictionaries do not fit one type of index.
        return batches


def _row_bytes(array: pa.Array) -> np.ndarray | int:
    type_ = array.type
    if pa.types.is_primitive(type_):
        return _ITEM_BYTES
    if type_.id in _OFFSETS and len(array):
        offsets = _offsets(array)
        return np.subtract(offsets[1:], offsets[:-1] - _ITEM_BYTES, dtype=np.int64)
    if isinstance(type_, pa.BaseExtensionType):
        return _row_bytes(array.storage)
    if pa.types.is_dictionary(type_):
        sizes = _row_bytes(array.dictionary)
        if isinstance(sizes, int) or not len(sizes):
            return sizes if isinstance(sizes, int) else _ITEM_BYTES
        return np.asarray(sizes[array.indices.fill_null(0).to_numpy()])
    if pa.types.is_run_end_encoded(type_):
        sizes = _row_bytes(array.values)
        runs = np.searchsorted(array.run_ends.to_numpy(), array.offset + np.arange(len(array)), "right")
        return sizes if isinstance(sizes, int) else np.asarray(sizes[runs])
    if pa.types.is_struct(type_):
        return sum(map(_row_bytes, array.flatten()))
    if pa.types.is_map(type_):
        return _row_bytes(lists.plain(array))
    if lists.is_list(type_):
        lengths, sizes = lists.lengths_of(array), _row_bytes(lists.items_of(array))
        inner = lengths * sizes if isinstance(sizes, int) else np.diff(lists.splits_of(sizes)[lists.splits_of(lengths)])
        return inner + _ITEM_BYTES
    if type_ in (pa.string_view(), pa.binary_view()) and len(array):  # Each view starts with its length.
        views = np.frombuffer(array.buffers()[1], np.int32, 4 * len(array), 16 * array.offset)
        return views[::4].astype(np.int64) + _ITEM_BYTES
    if pa.types.is_fixed_size_binary(type_):
        return int(type_.byte_width) + _ITEM_BYTES
    return _ITEM_BYTES
