"""Statistics of numbers: tf.Transform's own combiners, and its sketch of quantiles."""

import dataclasses
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from tfx_bsl.sketches import QuantilesSketch

from parcelio.stats import tokens
from tfparcel._compat import tft_analyzers
from tfparcel.job.statistics.base import Batch, Result, Statistic

_MAX_VALUES = 1 << 32  # for which a sketch keeps its epsilon, as in tf.Transform


@dataclasses.dataclass
class Combined(Statistic):
    """A table has one row for each array of the combiner's accumulator, in NumPy's format."""

    options: tft_analyzers.Combined

    def add(self, batches: Sequence[Batch]) -> pa.Table:
        combiner = self.options.combiner
        accumulator = combiner.create_accumulator()
        with np.errstate(invalid="ignore"):  # a column with no number yet has the mean 0/0, which the combiner mends
            for batch in batches:
                if self.options.kind in ("covariance", "pca"):
                    batch = [batch[0][~np.isnan(batch[0]).any(axis=1)]]
                elif self.options.kind == "moments":  # a float32 cannot count past 16 million
                    batch = [np.asarray(array, np.float64) for array in batch]
                accumulator = combiner.add_input(accumulator, batch)
        return _table_of(accumulator)

    def merge(self, tables: Sequence[pa.Table]) -> pa.Table:
        with np.errstate(invalid="ignore"):
            return _table_of(self.options.combiner.merge_accumulators(list(map(self._accumulator, tables))))

    def finish(self, selected: Sequence[pa.Table], path: str) -> Result:
        accumulator = self._accumulator(selected[0])
        if self.options.kind == "moments":
            accumulator = type(accumulator)(*map(np.nan_to_num, accumulator))
        return Result(tuple(self.options.combiner.extract_output(accumulator)))

    def _accumulator(self, table: pa.Table) -> Any:
        arrays = list(map(_array_in, table["array"].to_pylist()))
        named = getattr(self.options.combiner, "accumulator_class", None)
        return named(*arrays) if named else arrays


def _array_in(content: bytes) -> np.ndarray:
    """As `np.load`, which spends its time on the header. Most arrays have one of a few."""
    start = 10 + int.from_bytes(content[8:10], "little")
    shape, is_transposed, dtype = _header_in(content[:start])
    return np.frombuffer(bytearray(content), dtype, offset=start).reshape(shape, order="F" if is_transposed else "C")


@functools.lru_cache(maxsize=256)
def _header_in(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    np.lib.format.read_magic(file := io.BytesIO(content))
    return np.lib.format.read_array_header_1_0(file)


def _table_of(arrays: Sequence[Any]) -> pa.Table:
    contents = []
    for array in arrays:
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        contents.append(content.getvalue())
    return pa.table({"array": pa.array(contents, tokens.BYTES)})


@dataclasses.dataclass
class Quantiles(Statistic):
    """A table has a sketch for each key, or for each column, so that each has gaps of its own."""

    options: tft_analyzers.Quantiles

    def add(self, batches: Sequence[Batch]) -> pa.Table:
        sketches: dict[Any, QuantilesSketch] = {}
        for batch in batches:
            for key, arrays in self._groups(batch):
                if key not in sketches:
                    sketches[key] = QuantilesSketch(self.options.epsilon, _MAX_VALUES, 1)
                kept = ~np.logical_or.reduce([np.isnan(array) for array in arrays])
                if kept.any():
                    sketches[key].AddValues(*(pa.array(array[kept]) for array in arrays))
        return self._table_of(sketches)

    def merge(self, tables: Sequence[pa.Table]) -> pa.Table:
        if len(tables) == 1:
            return tables[0]
        sketches: dict[Any, QuantilesSketch] = {}
        for key, sketch in (pair for table in tables for pair in _sketches_in(table)):
            if sketches.setdefault(key, sketch) is not sketch:
                sketches[key].Merge(sketch)
        return self._table_of(sketches)

    def finish(self, selected: Sequence[pa.Table], path: str) -> Result:
        buckets, table = self.options.buckets, selected[0].sort_by("key")
        boundaries = np.zeros([len(table), buckets - 1], np.float32)  # which is what no numbers give
        for row, (_, sketch) in enumerate(_sketches_in(table)):
            for found in sketch.GetQuantiles(buckets).to_pylist():
                boundaries[row] = found[1:-1]
        if not self.options.per_key:
            return Result((boundaries.reshape(self.options.shape),))
        return Result((table["key"].to_numpy(), *_on_one_axis(boundaries), np.int64(buckets)))

    def _groups(self, batch: Batch) -> Iterator[tuple[Any, list[np.ndarray]]]:
        """The values of each key or column, and their weights if they have any."""
        if self.options.per_key:
            keys, places = tokens.group(pa.array(batch[0], tokens.BYTES))
            rows = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
            for key, own in zip(keys.to_pylist(), rows, strict=False):
                yield key, [array[own].ravel() for array in batch[1:]]
        else:
            for column, values in enumerate(np.reshape(batch[0], [-1, self.options.columns]).T):
                yield column, [values, *map(np.ravel, batch[1:])]

    def _table_of(self, sketches: dict[Any, QuantilesSketch]) -> pa.Table:
        keys = pa.array(list(sketches), tokens.BYTES if self.options.per_key else pa.int64())
        states = pa.array([sketch.__getstate__() for sketch in sketches.values()], tokens.BYTES)
        return pa.table({"key": keys, "sketch": states})


def _sketches_in(table: pa.Table) -> Iterator[tuple[Any, QuantilesSketch]]:
    for key, state in zip(table["key"].to_pylist(), table["sketch"], strict=True):
        sketch = QuantilesSketch.__new__(QuantilesSketch)
        sketch.__setstate__(state.as_py())  # a proto; unpickling could run code
        yield key, sketch


def _on_one_axis(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boundaries of all keys as one list, with the scale and shift that take those of key k to [k, k + 1]."""
    first = rows[:, :1]
    least_step = 1e-6 * (rows[:, -1:] - first)
    steps = np.maximum(np.diff(rows), np.where(least_step > 0, least_step, np.float32(1e-6)))
    rising = np.hstack([first, np.cumsum(steps, axis=1) + first])
    spans = rising[:, -1] - rising[:, 0]
    scale = 1 / np.where(spans == 0, np.float32(1), spans)
    shift = np.arange(len(rows), dtype=np.float32) - rising[:, 0] * scale
    return np.append(np.float32(0), rising[:, 1:] * scale[:, None] + shift[:, None]), scale, shift
