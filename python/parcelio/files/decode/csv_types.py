"""Which columns of a CSV file Arrow may parse straight to numbers, which spares making strings of them first.

It does so with the parsers of its casts. A chunk with any cell that those refuse, or that they read too freely, is
parsed as text, and that way words every error.
"""

import collections
import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from parcelio.arrow.cells import stored_numbers
from parcelio.files.decode.source import Source
from parcelio.files.options import NumberStyle
from parcelio.schema.dtypes import arrow_type

Types = Mapping[str, pa.DataType]

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_MAY_BE_A_NUMBER = re.compile(r"[\s+-]*($|[\d.]|inf|nan)", re.IGNORECASE)


def number_types(source: Source, names: Collection[str]) -> dict[str, pa.DataType]:
    """Those of `names` that one feature alone reads, as one plainly written number."""
    columns = source.columns or ()
    uses = collections.Counter(source.name_of(key) for each in columns for key in (each.source, *each.partition_keys))
    types = {}
    for column in columns:
        name, style = source.name_of(column.source), source.style_of(column.source)
        is_number = column.dtype in _INTEGERS or (column.dtype in ("float32", "float64") and not style.exact)
        is_plain = dataclasses.replace(style, exact=False) == NumberStyle() and column.source not in source.time_types
        if is_number and is_plain and column.is_scalar and uses[name] == 1 and name in names:
            types[name] = arrow_type(column.dtype)
    return types


def types_for(data: bytes, types: Types, header: Sequence[str]) -> Types:
    """Those of `types` to parse a chunk with. If there are any, a row that repeats the header fails the parse."""
    if b"x" in data or b"X" in data:  # Arrow would read 0xFFFFFFFFFFFFFFFF as -1.
        types = {name: type_ for name, type_ in types.items() if pa.types.is_floating(type_)}
    return types if len(types) > sum(bool(_MAY_BE_A_NUMBER.match(name)) for name in header) else {}


def has_infinity(table: pa.Table) -> bool:
    """Only the text tells whether it is one, or a number that is too large."""
    floats = (column for column in table.columns if pa.types.is_floating(column.type))
    return any(np.isinf(stored_numbers(chunk)).any() for column in floats for chunk in column.chunks)
