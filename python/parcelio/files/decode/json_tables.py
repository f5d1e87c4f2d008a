"""Has Arrow parse JSON Lines whose keys and types are those of earlier rows, many times faster than Python does.

Arrow is laxer than JSON Lines, and knows nothing of the features. So it gets only the chunks for which it gives what
Python's parser would. That one takes all others, and words every error.
"""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from parcelio.arrow import lists
from parcelio.files.columns import are_typed
from parcelio.files.decode.blocks import MAX_CELLS
from parcelio.files.decode.source import Source, loose_name, with_parents
from parcelio.files.options import NumberStyle

_MAX_KEYS = 2000
_MAX_LEVELS = 3
_MAX_CHUNK_BYTES = 3 << 20  # No row of it can have too many values.
_EXACT_INTEGERS = 2.0**53
_TYPES = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_()}


@dataclasses.dataclass(frozen=True)
class TableParser:
    schema: pa.Schema  # With every key, wanted or not, so that Arrow checks them all.
    wanted: Collection[str]

    def parse(self, data: bytes) -> tuple[int, dict[str, pa.Array]] | None:
        """The number of rows and the wanted columns, or None if it takes Python's parser."""
        lines = _object_lines(data)
        if not lines or len(data) > _MAX_CHUNK_BYTES or lines * len(self.schema) > MAX_CELLS:
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=self.schema, unexpected_field_behavior="error"),
            )
            if not data.isascii() or b"\\" in data:
                table.validate(full=True)
        except pa.ArrowException:
            return None
        columns = dict(zip(table.column_names, map(lists.plain, table.columns), strict=True))
        if table.num_rows != lines or not all(map(_has_plain_floats, columns.values())):
            return None
        return lines, {name: array for name, array in columns.items() if name in self.wanted}


def parser_like(rows: Sequence[dict[str, Any]], source: Source) -> TableParser | None:
    """The parser of rows like these, if all values are plain ones or lists of them."""
    if dataclasses.replace(source.style, exact=False) != NumberStyle():
        return None
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    similar = set(map(loose_name, source.wanted)) & set(map(loose_name, keys.keys() - source.wanted))
    if similar or not 0 < len(keys) <= _MAX_KEYS or len(keys) * len(rows) > MAX_CELLS:
        return None
    is_typed, dtypes = are_typed(source.columns), dict[str, set[str]]()
    for column in source.columns or () if is_typed else ():
        dtypes.setdefault(column.source, set()).add(column.dtype)
        for key in column.partition_keys:
            dtypes.setdefault(key, set()).add("int64")
    fields = []
    for key in keys:
        # A fraction goes from its text straight to its feature's type, so that it is rounded once.
        asked = dtypes.get(key, {"float64"})
        is_narrow = asked == {"float32"} and not source.style.exact
        fraction = pa.float32() if is_narrow else pa.float64() if asked == {"float64"} else None
        if (type_ := _type_of([row.get(key) for row in rows], fraction)) is None or not key.isprintable():
            return None
        fields.append((key, type_))
    wanted = keys if source.columns is None else {parent for name in source.wanted for parent in with_parents(name)}
    return TableParser(pa.schema(fields), wanted)


def _type_of(cells: list[Any], fraction: pa.DataType | None, levels: int = 0) -> pa.DataType | None:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {list} and levels < _MAX_LEVELS:
        inner = _type_of(list(itertools.chain.from_iterable(filter(None, cells))), fraction, levels + 1)
        return None if inner is None else pa.list_(inner)
    if kinds - {int} == {bytes}:
        return fraction
    if kinds == {int} and max(abs(cell or 0) for cell in cells) >= 2**63:  # Python's parser makes text of these.
        return None
    return pa.null() if not kinds else _TYPES.get(kinds.pop()) if len(kinds) == 1 else None


def _object_lines(data: bytes) -> int:
    """How many lines there are, if each starts and ends as an object does, and else 0. No object then spans two."""
    end = b"\r\n" if b"\r" in data else b"\n"
    data = data if data.endswith(end) else data + end
    if not (data.startswith(b"{") and data.endswith(b"}" + end)):
        return 0
    array = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(array == end[0])[:-1]
    is_even = len(end) == 1 or np.count_nonzero(array == end[1]) == len(breaks) + 1
    is_framed = all((array[breaks + step] == mark).all() for step, mark in enumerate(b"}" + end + b"{", -1))
    return len(breaks) + 1 if is_even and is_framed else 0


def _has_plain_floats(array: pa.Array) -> bool:
    """Arrow takes words for numbers that JSON lacks, and rounds a long integer or an overflow without a word."""
    while isinstance(array, pa.ListArray):
        array = array.values
    if not pa.types.is_floating(array.type):
        return True
    return not pc.less(pc.abs(array), _EXACT_INTEGERS).false_count
