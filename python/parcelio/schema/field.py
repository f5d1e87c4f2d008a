"""One leaf of a batch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from parcelio.errors import InputError

Keys = tuple[Any, ...]
# A top-level key, or the keys that lead into nested dicts.
Column = str | tuple[str, ...]

TEXT = "text"


@dataclasses.dataclass(frozen=True)
class Field:
    """A dense, ragged or sparse tensor in a batch.

    Attributes:
      keys: the keys, positions and attributes that lead to it.
      path: the same as text, such as `['user']['age']`.
      kind: "dense", "ragged", "sparse", or "shape" for the shape of a StructuredTensor.
      dtype: as TensorFlow names it, such as "int64" or "string".
      shape: with the rows first, and None for a size that is not fixed.
      ragged_rank: how many dimensions after the rows have row splits.
      splits_dtype: "int64" or "int32".
      id: its number in a dataset, which stays the same as columns are added.
      meaning: for Arrow, "text" if its strings are UTF-8, or the type of time that its integers count.
      optional: whether each row is a list of one value or none, as a column with nulls becomes.
      default: the elements of a row in a partition that lacks it, or one for all; empty for an empty row.
        None if no partition may lack it.
      is_number: whether it is known to count no time. Arrow's types tell that; a spec and a manifest do not.
    """

    keys: Keys
    path: str
    kind: str
    dtype: str
    shape: tuple[int | None, ...]
    ragged_rank: int = 0
    splits_dtype: str = "int64"
    id: int = 0
    meaning: str | None = None
    optional: bool = False
    default: tuple[Any, ...] | None = None
    is_number: bool = dataclasses.field(default=False, compare=False, repr=False)

    @classmethod
    def from_json(cls, listed: dict[str, Any]) -> "Field":
        """The inverse of `to_json`."""
        values = _DEFAULTS | listed
        if values.keys() != _NAMES:
            raise TypeError(f"a field lacks, or cannot have, {sorted(values.keys() ^ _NAMES)}")
        for name in ("keys", "shape", "default"):
            if isinstance(values[name], list):
                values[name] = tuple(values[name])
        # As pickle does. A frozen class's constructor takes three times as long, for each column that is opened.
        field = object.__new__(cls)
        vars(field).update(values)
        return field

    def to_json(self) -> dict[str, Any]:
        """As a dataset's manifest lists it."""
        return {name: getattr(self, name) for name in _LISTED}

    @property
    def names(self) -> tuple[str, ...]:
        """The name of the Arrow column that holds it, then the names of the struct fields down to it."""
        return tuple(map(str, self.keys)) or ("value",)

    @property
    def name(self) -> str:
        """Those with dots between them."""
        return ".".join(self.names)

    @property
    def is_list(self) -> bool:
        """Whether each row is a plain list of any length."""
        return self.kind == "ragged" and self.shape[1:] == (None,)

    @property
    def may_be_empty(self) -> bool:
        """Whether a row can hold no value."""
        return self.kind == "sparse" or (self.kind == "ragged" and not self.shape[1])

    @property
    def is_time(self) -> bool:
        """Whether its integers count a date, a time or a duration."""
        return self.meaning not in (None, TEXT)

    @property
    def inner_shape(self) -> tuple[int | None, ...]:
        """The dimensions below the rows and the ragged ones, which are the same in all rows of a dataset."""
        return () if self.kind == "sparse" else self.shape[1 + self.ragged_rank :]


_NAMES = frozenset(each.name for each in dataclasses.fields(Field))
_LISTED = [each.name for each in dataclasses.fields(Field) if each.name != "is_number"]
_DEFAULTS = {each.name: each.default for each in dataclasses.fields(Field) if each.default is not dataclasses.MISSING}


def check_columns(columns: Sequence[Column] | None) -> None:
    if isinstance(columns, str) or (columns is not None and not columns):
        raise InputError(f"columns must be a list of at least one name, but is {columns!r}")


def column_keys(columns: Sequence[Column]) -> list[Keys]:
    check_columns(columns)
    return [column if isinstance(column, tuple) else (column,) for column in columns]
