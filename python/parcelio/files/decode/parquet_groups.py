"""Has Arrow decode a row group of Parquet in batches that fit in memory, with its strings as dictionaries if it can."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from parcelio.files.decode import parquet_sizes

# Each batch gets a copy of its dictionaries, which fewer rows than this would not pay for.
_LEAST_CODED_ROWS = 4096
_LEAST_THREADED_ROWS = 2048


def reader(file: BinaryIO, buffer_size: int = 1 << 16, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(file, buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True, **options)


class GroupDecoder:
    """Decodes the columns `tops`, each given with its leaves. Those among `strings` have one string a row."""

    def __init__(
        self,
        raw: BinaryIO,
        open_: Callable[..., pq.ParquetFile],
        tops: dict[str, range],
        strings: Collection[str],
        room: int,
        has_threads: bool,
    ) -> None:
        self._raw, self._tops, self._room, self._has_threads = raw, tops, room, has_threads
        self._open = functools.lru_cache(maxsize=1)(open_)
        self._strings = {tops[name][0]: name for name in strings}
        self._leaves = [leaf for leaves in tops.values() for leaf in leaves]

    def batches(self, file: pq.ParquetFile, group: int) -> tuple[int, Iterator[pa.RecordBatch]]:
        """The rows in each batch but the last, and the batches.

        That number hangs on the longest entries of the dictionaries. Where those are kept, the first batch shows them.
        """
        entries: dict[int, int] = {}  # Of each dictionary that is kept.
        longest: dict[int, int] = {}

        def of_others(coded: list[int], rows: int) -> dict[int, int]:
            for leaf in self._strings.keys() & coded:
                if count := parquet_sizes.dictionary_entries(self._raw, file.metadata.row_group(group).column(leaf)):
                    entries[leaf] = count
            longest.update(self._longest(file, group, [leaf for leaf in coded if leaf not in entries], rows))
            return longest

        rows_at_once = functools.partial(parquet_sizes.rows_at_once, file, group, self._leaves, self._room)
        rows = rows_at_once(of_others)
        batches = self._coded(group, rows, entries, longest) if entries and rows >= _LEAST_CODED_ROWS else None
        if batches and rows_at_once(lambda *_: longest) == rows:
            return rows, batches
        if entries:
            probe = functools.partial(self._longest, file, group, [leaf for leaf in entries if leaf not in longest])
            rows = rows_at_once(lambda _, rows: longest | probe(rows))
        return rows, self._decoded(file, group, rows)

    def _decoded(self, file: pq.ParquetFile, group: int, rows: int) -> Iterator[pa.RecordBatch]:
        """Arrow's threads each take a column."""
        use_threads = (
            self._has_threads
            and len(self._tops) > 1
            and min(rows, file.metadata.row_group(group).num_rows) >= _LEAST_THREADED_ROWS
        )
        return iter(file.iter_batches(rows, [group], list(self._tops), use_threads=use_threads))

    def _coded(
        self, group: int, rows: int, entries: dict[int, int], longest: dict[int, int]
    ) -> Iterator[pa.RecordBatch] | None:
        """The batches with the dictionaries of `entries`, whose longest it adds. None if that takes the plain way."""
        names = [self._strings[leaf] for leaf in entries]
        file = self._open(read_dictionary=tuple(entries))
        batches = self._decoded(file, group, rows)
        try:
            first = next(batches)
        except (pa.ArrowInvalid, StopIteration):  # The plain way knows what to do about it.
            return None
        # Arrow drops an entry that a dictionary has twice, and the indices then mean other strings.
        if [len(first[name].dictionary) for name in names] != list(entries.values()):
            return None
        longest.update(
            zip(entries, (each or 0 for each in parquet_sizes.longest_entries(first.select(names))), strict=True)
        )
        return (_with_indices_checked(batch, names) for batch in itertools.chain(iter([first]), batches))

    def _longest(self, file: pq.ParquetFile, group: int, coded: list[int], rows: int) -> dict[int, int]:
        """Arrow hands a whole dictionary over with the first value that refers to it."""
        if not coded:
            return {}
        file = reader(self._raw, metadata=file.metadata, read_dictionary=coded)
        unknown, found = set(coded), {}
        for name, leaves in self._tops.items():
            if unknown.isdisjoint(leaves):
                continue
            batches = file.iter_batches(rows if len(leaves) > 1 else 1, [group], [name], use_threads=False)
            # A list that is empty in the first row reads no dictionary.
            longer = file.iter_batches(rows, [group], [name], use_threads=False)
            for batch in itertools.chain(itertools.islice(batches, 1), longer):
                for leaf, longest in zip(leaves, parquet_sizes.longest_entries(batch), strict=False):
                    if leaf in unknown and longest is not None:
                        found[leaf] = longest
                        unknown.remove(leaf)
                if unknown.isdisjoint(leaves):
                    break
        return found


def _with_indices_checked(batch: pa.RecordBatch, names: Collection[str]) -> pa.RecordBatch:
    """Arrow checks an index only when it looks the string up."""
    for array in map(batch.column, names):
        indices = array.indices.view(pa.uint32())
        most = pc.max(indices).as_py() if indices.null_count else np.max(indices.to_numpy(), initial=0)
        if most is not None and most >= len(array.dictionary):
            raise OSError("an index is outside its dictionary")
    return batch
