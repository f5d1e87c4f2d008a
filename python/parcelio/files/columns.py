"""What a reader is asked for: a flat list of columns, each with its dtype, its shape and its default."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from parcelio.schema.dtypes import arrow_type

ANY = "any"  # The dtype of a top-level column whose type is yet to be inferred.


@dataclasses.dataclass(frozen=True)
class Column:
    """One column of the batches that `read` yields, and where in a file it comes from.

    A row is `depth` levels of lists. If `fixed` is set, the innermost list holds whole blocks of that shape, flat.
    A dense column has depth 0, and is stored as one list that holds exactly one block.
    """

    name: str
    source: str
    dtype: str  # "string", "bool", or NumPy's name of a number type.
    depth: int = 0
    fixed: tuple[int, ...] = ()
    default: tuple[Any, ...] | None = None
    # What gives each inner level where a file stores the values flat: "uniform" and a length, or else "lengths",
    # "splits", "starts", "limits" or "rowids", and the column that holds them.
    partitions: tuple[tuple[str, Any], ...] = ()
    indexes: tuple[str, int] | None = None  # For a sparse feature's index: the column of its values, and its size.
    is_required: bool = False  # For lists: a row may have an empty one, but not none.

    @functools.cached_property
    def block_size(self) -> int:
        return math.prod(self.fixed)

    @functools.cached_property
    def is_scalar(self) -> bool:
        return self.depth == 0 and self.block_size == 1

    @property
    def may_be_empty(self) -> bool:
        return not self.is_required and (bool(self.depth) or self.default is not None or not self.block_size)

    @property
    def partition_keys(self) -> list[str]:
        return [key for kind, key in self.partitions if kind != "uniform"]

    @functools.cached_property
    def type(self) -> pa.DataType:
        type_ = arrow_type(self.dtype)
        for _ in range(max(self.depth, 1)):
            type_ = pa.large_list(type_)
        return type_


def untyped(names: Sequence[str] | None) -> list[Column] | None:
    """Asks for top-level columns as the files have them. None asks for all."""
    return None if names is None else [Column(name, name, ANY) for name in dict.fromkeys(names)]


def are_typed(columns: Sequence[Column] | None) -> bool:
    return bool(columns and columns[0].dtype != ANY)


def maps_among(columns: Sequence[Column]) -> frozenset[str]:
    """Each name whose `key` and `value` are both asked for as lists, as a Parquet map has them."""
    lists = [f"{column.source}." for column in columns if column.depth]
    names = (name.removesuffix(".key.") for name in lists if name.endswith(".key."))
    return frozenset(name for name in names if any(other.startswith(f"{name}.value.") for other in lists))


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in columns])
