"""Sums, extremes, means and variances for each key."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.stats import tokens
from tfparcel._compat import tft_analyzers, tft_keys
from tfparcel.job.statistics.base import Batch, Result, Statistic
from tfparcel.job.statistics.vocabularies import write_vocabulary

_FILE = tft_analyzers.FileOptions(store_frequency=True, fingerprint_shuffle=True)


@dataclasses.dataclass
class PerKey(Statistic):
    """A table has the key as its "token", and a list for each array. Moments are a count, a mean and a variance."""

    options: tft_analyzers.PerKey
    by_token = True

    def add(self, batches: Sequence[Batch]) -> pa.Table:
        keys, *arrays = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        arrays = arrays[:3] if self.options.kind == "moments" else arrays
        wide = [array.astype(np.int64 if array.dtype.kind in "iu" else np.float64) for array in arrays]
        return self.merge([self._table_of(pa.array(keys, tokens.BYTES), wide)])

    def merge(self, tables: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(tables)
        keys, places = tokens.group(table["token"])
        if not len(keys):
            return table
        order = np.argsort(places, kind="stable")
        starts, arrays = np.searchsorted(places[order], np.arange(len(keys))), self._arrays_in(table)

        def reduced(function: np.ufunc, array: np.ndarray) -> np.ndarray:
            return function.reduceat(array[order], starts)

        if self.options.kind != "moments":
            function = np.maximum if self.options.kind == "max" else np.add
            return self._table_of(keys, [reduced(function, array) for array in arrays])
        counts, means, variances = map(np.nan_to_num, arrays)
        count = reduced(np.add, counts)
        mean = reduced(np.add, counts * means) / np.maximum(count, 1)
        variance = reduced(np.add, counts * (variances + (means - mean[places]) ** 2)) / np.maximum(count, 1)
        return self._table_of(keys, [count, mean, variance])

    def finish(self, selected: Sequence[pa.Table], path: str) -> Result:
        table, dtypes = pa.concat_tables(selected).sort_by("token"), self.options.dtypes
        arrays = [
            array.astype(type_) for array, type_ in zip(self._arrays_in(table)[-len(dtypes) :], dtypes, strict=True)
        ]
        if not self.options.to_file:
            return Result((table["token"].to_numpy(), *(array.reshape(-1, *self.options.shape) for array in arrays)))
        texts = pc.binary_join_element_wise(
            *(pa.array(array.ravel().astype(str), pa.string()) for array in arrays), ","
        )
        keys = table["token"]
        if self.options.kind != "sum" and len(keys):  # no table reads the file of count_per_key
            keys = pa.array(tft_keys.escaped_keys(keys.to_numpy()).numpy(), tokens.BYTES)
        write_vocabulary(path, tokens.table_of(keys, texts), _FILE)
        return Result((path,))

    def _table_of(self, keys: pa.Array, arrays: Sequence[np.ndarray]) -> pa.Table:
        width = math.prod(self.options.shape)
        lists = [pa.FixedSizeListArray.from_arrays(array.ravel(), width) for array in arrays]
        return pa.table([keys, *lists], ["token", *map(str, range(len(lists)))])

    def _arrays_in(self, table: pa.Table) -> list[np.ndarray]:
        width = math.prod(self.options.shape)
        return [column.combine_chunks().flatten().to_numpy().reshape(-1, width) for column in table.columns[1:]]
