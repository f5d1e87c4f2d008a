"""How many rows of a Parquet row group may be decoded at once.

Arrow decodes a given number of rows, and a page at a time. The footer tells how many values a column has, but not how
long the entries of its dictionary are, nor how large its pages.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from parcelio.arrow import lists
from parcelio.files.decode.sizes import BLOCK_BYTES, MAX_BLOCK_ROWS, MAX_UNIT_BYTES

_BATCH_BYTES = 64 << 20
ROOM = 128 << 20  # Arrow's buffers grow by doubling, so a batch takes over twice its bytes while it is decoded.
FORMER_ROOM = _BATCH_BYTES  # It gives the blocks that the checkpoints of the first releases count.
# Nothing in a file says which rows are the long ones, so a batch leaves room for rows this many times the mean.
_SKEW = 1024
_MAX_UNEVEN_ROWS = 256
_PROBE_ROWS = 32
_USUAL_PAGE_BYTES = 8 << 20
_INDEX_BYTES = 3  # Less than any string takes that is spelled out.
_VALUE_BYTES = 16  # A number or an offset, with its levels.


def rows_at_once(
    file: pq.ParquetFile,
    group: int,
    leaves: Sequence[int],
    room: int,
    longest_entry: Callable[[list[int], int], dict[int, int]],
) -> int:
    """`room` is the most bytes that a batch may come to if it has the long rows.

    `longest_entry(leaves, rows)` looks into the dictionaries of some leaves, decoding `rows` rows at a time.
    """
    metadata = file.metadata.row_group(group)
    rows = max(metadata.num_rows, 1)
    even = uneven = 0  # Bytes that all rows share alike, and bytes that a few rows may have most of.
    coded: dict[int, int] = {}
    for leaf in leaves:
        chunk, column = metadata.column(leaf), file.schema.column(leaf)
        size = chunk.num_values * (_VALUE_BYTES + max(column.length or 0, 0))
        even, uneven = (even, uneven + size) if column.max_repetition_level else (even + size, uneven)
        if chunk.physical_type != "BYTE_ARRAY":
            continue
        stored = chunk.total_uncompressed_size
        uneven += stored
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # A value may repeat the one before it, which fits in a page.
            even += chunk.num_values * min(stored, 1 << 20)
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            coded[leaf] = chunk.num_values * stored

    def fitting() -> int:
        if even + uneven <= _BATCH_BYTES:
            return MAX_BLOCK_ROWS
        if uneven <= _BATCH_BYTES:
            return max(min(_BATCH_BYTES * rows // (even + uneven), MAX_BLOCK_ROWS), 1)
        if uneven <= room:  # Any batch fits, so it is about one block.
            return max(min(2 * BLOCK_BYTES * rows // (even + uneven), MAX_BLOCK_ROWS), 1)
        return max(min(room * rows // (even * (room // _BATCH_BYTES) + uneven * _SKEW), _MAX_UNEVEN_ROWS), 1)

    if sum(coded.values()) > _BATCH_BYTES:
        for leaf, longest in longest_entry(list(coded), min(fitting(), _PROBE_ROWS)).items():
            size = metadata.column(leaf).num_values * longest
            if file.schema.column(leaf).max_repetition_level:
                uneven += size if size <= room else room + size // 64  # Few lists are all longest.
            else:
                even += size
    return fitting()


def longest_entries(batch: pa.RecordBatch) -> Iterator[int | None]:
    """For each leaf of `batch`, the longest entry of its dictionary: 0 if it has none, None if it is not read yet."""
    arrays = list(reversed(batch.columns))
    while arrays:
        array = arrays.pop()
        if isinstance(array.type, pa.BaseExtensionType):
            arrays.append(array.storage)
        elif pa.types.is_struct(array.type):
            arrays += reversed([array.field(index) for index in range(array.type.num_fields)])
        elif lists.is_list(array.type) or pa.types.is_map(array.type):
            arrays.append(array.values)
        elif pa.types.is_dictionary(array.type):
            yield pc.max(pc.binary_length(array.dictionary)).as_py()
        else:
            yield max(pc.max(pc.binary_length(array)).as_py() or 0, 0) if lists.is_bytes(array.type) else 0


def count_leaves(type_: pa.DataType) -> int:
    """The number of Parquet's columns that hold a column of this type."""
    if isinstance(type_, pa.BaseExtensionType):
        return count_leaves(type_.storage_type)
    return sum(count_leaves(type_.field(index).type) for index in range(type_.num_fields)) or 1


def oversized_pages(file: BinaryIO, chunks: Sequence[Any]) -> int:
    """The bytes of the largest page of each column chunk, summed over those that are larger than writers aim for."""
    if sum(chunk.total_uncompressed_size for chunk in chunks) <= MAX_UNIT_BYTES:
        return 0
    large = (chunk for chunk in chunks if chunk.total_uncompressed_size > _USUAL_PAGE_BYTES)
    pages = (max(_page_sizes(file, chunk), default=0) for chunk in large)
    return sum(size for size in pages if size > _USUAL_PAGE_BYTES)


def dictionary_entries(file: BinaryIO, chunk: Any) -> int | None:
    """How many entries the dictionary of a column chunk has, unless the rest is too large to be indices alone."""
    file.seek(range_of(chunk)[0])
    header = _thrift_struct(file)
    rest = chunk.total_uncompressed_size - header.get(2, 0)
    return header.get((7, 1)) if rest <= _INDEX_BYTES * chunk.num_values else None


def range_of(chunk: Any) -> tuple[int, int]:
    """Where a column chunk starts and ends in its file."""
    start = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)
    return start, start + chunk.total_compressed_size


def _page_sizes(file: BinaryIO, chunk: Any) -> Iterator[int]:
    position, stop = range_of(chunk)
    while position < stop:
        file.seek(position)
        header = _thrift_struct(file)
        if min(header.get(2, -1), header.get(3, -1)) < 0:
            raise OSError("a page has no size")
        yield header[2]
        position = file.tell() + header[3]


def _thrift_struct(file: BinaryIO, depth: int = 0) -> dict[Any, int]:
    """The integers of a page header in Thrift's compact protocol, by number. Those of an inner struct have pairs."""
    fields: dict[Any, int] = {}
    number = 0
    while tag := _byte(file):
        number = number + (tag >> 4) if tag >> 4 else _varint(file) >> 1
        kind = tag & 15
        if kind in (4, 5, 6):
            zigzag = _varint(file)
            fields[number] = (zigzag >> 1) ^ -(zigzag & 1)
        elif kind == 8:
            file.seek(_varint(file), 1)
        elif kind == 12 and depth < 8:
            fields |= {(number, inner): value for inner, value in _thrift_struct(file, depth + 1).items()}
        elif kind not in (1, 2):  # A bool is all in its tag.
            raise OSError("a page header cannot be read")
    return fields


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = _byte(file)
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def _byte(file: BinaryIO) -> int:
    if not (data := file.read(1)):
        raise OSError("the file ends inside a page header")
    return data[0]
