"""The values that were deleted from a job's output, as salted digests, and the filter that keeps them out."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.arrow import lists
from parcelio.outputs.state import PLAIN, StateFile
from parcelio.stats import tokens

_DIGEST_BYTES = 16
_HINT_BITS = 24
_MIX = np.uint64(0xD6E8FEB86659FD93)
_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "hint": pa.uint32(),  # a few bits of a quick hash, which spare nearly all other values the slow digest
        "digest": pa.binary(_DIGEST_BYTES),
        "purged_from": pa.list_(pa.string()),  # vocabularies; null unless it was purged
        "held_by": pa.string(),  # the ids of the versions that still had its rows
    }
)


@dataclasses.dataclass(frozen=True, eq=False)
class Forgotten:
    """One row of `table` for each value of a raw column."""

    table: pa.Table = dataclasses.field(default_factory=_SCHEMA.empty_table, repr=False)
    salt: bytes = dataclasses.field(default_factory=lambda: os.urandom(16), repr=False)

    @classmethod
    def read(cls, file: StateFile | None, current_ids: Sequence[str]) -> "Forgotten":
        """Only `rollback --undelete` makes a version current that holds deleted rows, so that undoes their deletion.

        `current_ids` are the version's own id, and those of the versions that a purge rewrote it from.
        """
        if file is None:
            return cls()
        table = file.table()
        is_held = functools.reduce(pc.or_, (pc.match_substring(table["held_by"], each) for each in current_ids))
        is_undone = pc.and_(pc.is_null(table["purged_from"]), is_held)
        return cls(table.filter(pc.invert(is_undone)), bytes.fromhex(table.schema.metadata[b"salt"].decode()))

    def file(self) -> StateFile | None:
        table = self.table.combine_chunks().replace_schema_metadata({"salt": self.salt.hex()})
        return StateFile.of(table, PLAIN) if self else None

    def __bool__(self) -> bool:
        return bool(len(self.table))

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(sorted(pc.unique(self.table["column"]).to_pylist()))

    @functools.cached_property
    def digest(self) -> str:
        """Changes when the filter does."""
        listed = sorted(zip(self.table["column"].to_pylist(), self.table["digest"].to_pylist(), strict=True))
        return hashlib.sha256(repr(listed).encode()).hexdigest()

    def keeps(self, batch: pa.RecordBatch) -> np.ndarray:
        """For each row, whether it is free of them. In a column of lists, any item counts."""
        found = np.zeros(batch.num_rows, bool)
        for column, known in self._by_column.items():
            levels, items = lists.unnest(batch.column(column))
            found |= lists.any_in_rows(levels, self._among(known, items))
        return ~found

    def others(self, column: str, values: pa.Array) -> pa.Array:
        """Those of a column's values that are not among them."""
        return values.filter(~self._among(self._by_column[column], values)) if column in self.columns else values

    def has_tokens(self, vocabulary: str, candidates: tokens.Array) -> np.ndarray:
        """For each token, whether it was purged from that vocabulary."""
        purged_from = self.table["purged_from"].combine_chunks()
        rows = pc.list_parent_indices(purged_from).filter(pc.equal(purged_from.flatten(), vocabulary))
        return self._among(_Known.of(self.table.take(rows)), tokens.whole(candidates))

    def adding(
        self, column: str, values: pa.Array, held_by: Iterable[str], purged_from: Sequence[str] | None
    ) -> "Forgotten":
        """With more values. One that is there already stays as it is, unless it is purged only now."""
        text = pc.unique(text_of(values))
        facts = {"column": column, "purged_from": purged_from, "held_by": " ".join(held_by)}
        columns = {
            name: pa.repeat(pa.scalar(fact, _SCHEMA.field(name).type), len(text)) for name, fact in facts.items()
        }
        new = pa.table({**columns, "hint": self._hints(text), "digest": self._digests(text)}, _SCHEMA)
        old = self.table.replace_schema_metadata()
        is_again = pc.and_(pc.equal(old["column"], column), pc.is_in(old["digest"], new["digest"].combine_chunks()))
        if purged_from is not None:
            is_outdone = pc.and_(is_again, pc.is_null(old["purged_from"]))
            old, is_again = (each.filter(pc.invert(is_outdone)) for each in (old, is_again))
        new = new.filter(pc.invert(pc.is_in(new["digest"], old["digest"].filter(is_again).combine_chunks())))
        return Forgotten(pa.concat_tables([old, new]), self.salt)

    @functools.cached_property
    def _by_column(self) -> dict[str, "_Known"]:
        return {name: _Known.of(self.table.filter(pc.equal(self.table["column"], name))) for name in self.columns}

    def _among(self, known: "_Known", items: pa.Array) -> np.ndarray:
        found = np.zeros(len(items), bool)
        if len(known.hints) and len(items):
            text = text_of(items)
            hints = self._hints(text.fill_null(b""))
            is_suspect = known.hints.take(np.searchsorted(known.hints, hints), mode="clip") == hints
            if len(places := np.flatnonzero(is_suspect & np.asarray(text.is_valid()))):
                suspects, which = tokens.group(text.take(places))
                found[places] = np.array([each in known.digests for each in self._digests(suspects)])[which]
        return found

    def _hints(self, text: pa.Array) -> np.ndarray:
        salted = (tokens.hashes(text) ^ np.frombuffer(self.salt, "<u8")[0]) * _MIX
        return (salted >> np.uint64(64 - _HINT_BITS)).astype(np.uint32)

    def _digests(self, text: pa.Array) -> list[bytes]:
        return [hashlib.sha256(self.salt + each).digest()[:_DIGEST_BYTES] for each in text.to_pylist()]


@dataclasses.dataclass(frozen=True)
class _Known:
    hints: np.ndarray  # sorted
    digests: frozenset[bytes]

    @classmethod
    def of(cls, table: pa.Table) -> "_Known":
        return cls(np.sort(table["hint"].to_numpy()), frozenset(table["digest"].to_pylist()))


def text_of(values: pa.Array) -> pa.Array:
    """Numbers as they are printed, so that a value stays forgotten if its column is later read as another type."""
    if pa.types.is_floating(values.type):
        values = pc.add(values, pa.scalar(0, values.type)).cast(pa.large_string())  # one zero
    return tokens.as_bytes(values)
