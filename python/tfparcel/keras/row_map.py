"""Moves the rows of saved weights from the ids that they were trained with to others."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.errors import InputError
from tfparcel.transform.id_digests import NO_TOKEN, IdDigests


class RowMap:
    """Takes arrays with a row for each id of `old` to the ids of `new`."""

    def __init__(self, old: IdDigests, new: IdDigests) -> None:
        self.old_size = len(old)
        self._unknown = old.unknown or range(0)
        places = pc.index_in(pa.array(new.digests), pa.array(old.digests)).fill_null(-1).to_numpy()
        has_token = new.digests != NO_TOKEN
        self._sources = np.where(has_token, places, -1).astype(np.int64)
        if self._unknown and new.unknown and len(new.unknown) == len(self._unknown):
            # A new token starts from the very row that it has trained and been served by.
            buckets = new.buckets.astype(np.int64) if len(new.buckets) else 0
            fallbacks = np.where(has_token, self._unknown.start + buckets, -1)
            fallbacks[new.unknown.start : new.unknown.stop] = self._unknown
            self._sources = np.where(self._sources < 0, fallbacks, self._sources)

    def __call__(self, saved: np.ndarray, variable: Any) -> np.ndarray:
        """The new value of `variable`. Without an unknown row to start from, a new token's row stays as it is."""
        if saved.shape != (expected := (self.old_size, *variable.shape[1:])):
            raise InputError(f"{variable.path} needs saved values of shape {expected}, but they have {saved.shape}")
        rows, rest = saved.take(self._sources, axis=0), self._sources < 0
        if self._unknown:
            rows[rest] = saved[self._unknown.start : self._unknown.stop].mean(axis=0, dtype=np.float64)
        else:
            rows[rest] = variable.numpy()[rest]
        return rows
