"""Gathers the statistics of each column. A field of a struct is a column of its own, with a dotted name."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from parcelio.arrow import lists
from parcelio.stats.sketches import Commonest, Distribution
from parcelio.stats.summaries import Summary
from parcelio.stats.values import EMPTY, NUMBER, TIME, values_of

_RANKS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_BINS = 12
_COMMONEST = 10


class ColumnStats:
    """The statistics of one column.

    A gap is a null or a NaN. The values of a column of lists are the items of its innermost lists.
    """

    def __init__(self, type_: pa.DataType) -> None:
        self.type = type_
        self.kind = EMPTY
        self.gaps = 0  # of whole rows
        self.item_gaps = 0  # inside lists
        self.infinite = 0
        self.lengths: list[Distribution] = []  # for each level of lists
        self.numbers = Distribution()  # times in seconds
        self.commonest = Commonest()
        self._values_type = pa.null()

    def add(self, array: pa.Array) -> None:
        found = values_of(array)
        self.gaps += found.gaps
        self.item_gaps += found.item_gaps
        self.lengths += [Distribution() for _ in found.lengths[len(self.lengths) :]]
        for level, lengths in zip(self.lengths, found.lengths, strict=False):
            level.add(lengths)
        if found.kind == EMPTY:
            return
        self.kind, self._values_type, values = found.kind, found.type, found.values
        if isinstance(values, np.ndarray):
            finite = np.isfinite(values)
            self.infinite += len(values) - int(finite.sum())
            self.numbers.add(values[finite])
        self.commonest.add(values)

    def facts(self) -> dict[str, Any]:
        """As JSON holds them."""
        facts = {"type": str(self.type), "kind": self.kind, "count": self.commonest.count, "gaps": self.gaps}
        if self.lengths:
            facts |= {"item_gaps": self.item_gaps, "lengths": [_facts(level, _number) for level in self.lengths]}
        if self.kind in (NUMBER, TIME):
            facts |= {"infinite": self.infinite, **_facts(self.numbers, self._shown)}
        top = self.commonest.top(_COMMONEST).items()
        return facts | {"commonest": [{"value": self._shown(value), "count": count} for value, count in top]}

    def _shown(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        if self.kind == TIME:
            return str(np.datetime64(max(min(round(value), 2**62), -(2**62)), "s"))
        if self._values_type == pa.float32() and abs(value) < 3.4e38:
            return _number(float(str(np.float32(value))))  # 0.1, not 0.10000000149011612
        return _number(value)


def _number(value: float) -> Any:
    return value if math.isfinite(value) else str(value)


def _facts(numbers: Distribution, shown: Any) -> dict[str, Any]:
    if not numbers.count:
        return dict.fromkeys(("min", "max", "mean", "deviation", "quantiles", "histogram"))
    edges, shares = numbers.histogram(_BINS)
    return {
        "min": shown(numbers.min),
        "max": shown(numbers.max),
        "mean": shown(numbers.mean),
        "deviation": _number(numbers.deviation),
        "quantiles": dict(zip(map(str, _RANKS), map(shown, numbers.quantiles(_RANKS)), strict=True)),
        "histogram": {"edges": list(map(shown, edges)), "shares": shares},
    }


@dataclasses.dataclass(frozen=True)
class Stats:
    """The statistics of some rows: those to show, by column, and the `summary` that `compare` takes."""

    rows: int
    columns: dict[str, ColumnStats]
    summary: Summary


def summarize(batches: Iterable[pa.RecordBatch]) -> Stats:
    """The statistics of `batches`, which have one schema and are read once."""
    summary = Summary()
    columns: dict[str, ColumnStats] = {}
    for batch in batches:
        summary.add(batch)
        for keys, array in lists.leaves_of(batch):
            name = ".".join(keys)
            if name not in columns:
                columns[name] = ColumnStats(array.type)
            columns[name].add(array)
    return Stats(summary.rows, columns, summary)
