"""Summaries of a stream of values whose size does not grow with it, on Apache DataSketches."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import datasketches
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_QUANTILE_SIZE = 1000  # exact up to so many values, and then within 0.4% of the rank
_COMMONEST_BITS = 12
_COMMONEST_A_BATCH = 1024
_MAX_TEXT = 200


class Distribution:
    """A sketch of the distribution of finite numbers. The range, the mean and the deviation are exact."""

    def __init__(self) -> None:
        self.count = 0
        self.min: Any = None
        self.max: Any = None
        self.mean = 0.0
        self._squares = 0.0  # of the distances from the mean
        self._sketch = datasketches.kll_doubles_sketch(_QUANTILE_SIZE)

    def add(self, values: np.ndarray) -> None:
        if not len(values):
            return
        least, most = values.min().item(), values.max().item()
        self.min, self.max = (min(self.min, least), max(self.max, most)) if self.count else (least, most)
        values = values.astype(np.float64)
        count = self.count + len(values)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(values.mean())
            step = mean - self.mean
            self._squares += float(np.square(values - mean).sum()) + step * (step * (self.count * len(values) / count))
        self.mean += step * (len(values) / count)
        self.count = count
        values.sort()  # the sketch sorts more slowly, unless they are in order already
        self._sketch.update(values)

    @property
    def deviation(self) -> float:
        return math.sqrt(self._squares / self.count)

    def quantiles(self, ranks: Sequence[float]) -> list[float]:
        return list(self._sketch.get_quantiles(ranks, inclusive=True))

    def shares_up_to(self, points: np.ndarray) -> np.ndarray:
        """For each of the rising `points`, the share of the values that are at most so large."""
        return np.array(self._sketch.get_cdf(points.tolist(), inclusive=True)[:-1])

    def histogram(self, bins: int) -> tuple[list[float], list[float]]:
        """The edges of bins of equal width, and the share of each. A few integers get a bin each."""
        low, high = float(self.min), float(self.max)
        if isinstance(self.min, int) and self.max - self.min < bins:
            low, high, bins = low - 0.5, high + 0.5, self.max - self.min + 1
        weights = np.linspace(0, 1, bins + 1)
        edges = np.unique(low * (1 - weights) + high * weights)
        if len(edges) < 3:
            return [low, high], [1.0]
        return edges.tolist(), np.diff([0, *self.shares_up_to(edges[1:-1]), 1]).tolist()


class Commonest:
    """A sketch of the commonest values. Past 1,024 distinct ones, a count may be too low by 0.2% of all values."""

    def __init__(self) -> None:
        self.count = 0
        self._sketch = datasketches.frequent_items_sketch(_COMMONEST_BITS)

    def add(self, values: pa.Array | np.ndarray) -> None:
        self.count += len(values)
        if isinstance(values, np.ndarray):  # sorting numbers is several times quicker than hashing them
            found, counts = map(pa.array, np.unique(values, return_counts=True))
        else:
            found, counts = pc.value_counts(values).flatten()
        if len(found) > _COMMONEST_A_BATCH:  # the rest are too rare to matter, and each would cost a call
            chosen = pc.top_k_unstable(counts, _COMMONEST_A_BATCH)
            found, counts = found.take(chosen), counts.take(chosen)
        for value, count in zip(found.to_pylist(), counts.to_pylist(), strict=True):
            self._sketch.update(_key(value) if isinstance(value, bytes) else value, count)

    def top(self, number: int) -> dict[Any, int]:
        items = self._sketch.get_frequent_items(datasketches.frequent_items_error_type.NO_FALSE_POSITIVES)
        ordered = sorted(((-least, value) for value, _, least, _ in items))
        return {value: -count for count, value in ordered[:number]}


def _key(value: bytes) -> bytes:
    """A long text is cut, and a digest keeps it apart from others that begin alike."""
    if len(value) <= _MAX_TEXT:
        return value
    return b"%b... (%b)" % (value[:_MAX_TEXT], hashlib.sha256(value).hexdigest()[:12].encode())
