"""Parquet files, split by row group."""

import copy
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio import fs
from parcelio.arrow import lists
from parcelio.arrow.cells import shown
from parcelio.files.columns import Column
from parcelio.files.decode import parquet_duckdb, parquet_groups, parquet_sizes, sizes
from parcelio.files.decode.blocks import Block
from parcelio.files.decode.opening import open_file, open_for_arrow
from parcelio.files.decode.parquet_footer import column_chunks, footer_of
from parcelio.files.decode.source import Span
from parcelio.files.decode.typed import TypedSource, share_of, spans_of
from parcelio.files.discover.inputs import InputFile
from parcelio.files.errors import SourceError
from parcelio.files.options import ReadOptions

_BUFFER_BYTES = 16 << 20  # For all columns together.
_MICROSECONDS = np.iinfo(np.int64).max // 1000 - 1  # The most that nanoseconds can count.


class ParquetSource(TypedSource):
    """A Parquet file, whose spans count row groups."""

    def __init__(self, file: InputFile, options: ReadOptions, columns: Sequence[Column] | None) -> None:
        super().__init__(file, options, columns)
        with self._reading("Parquet"):
            footer = footer_of(file)
            metadata = footer.metadata
            leaves = map(metadata.schema.column, range(metadata.num_columns))
            int96 = {leaf for leaf, column in enumerate(leaves) if column.physical_type == "INT96"}
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            self._groups = [(group.num_rows, group.total_byte_size) for group in groups]
        self._declare(footer.schema, footer.unreadable)
        self._int96 = int96 if file.table_schema is None else set()  # A table has microseconds, which cannot overflow.
        self.room = parquet_sizes.ROOM
        self.rows = sum(rows for rows, _ in self._groups)
        self.has_stable_types = not self._int96

    def with_former_blocks(self) -> "ParquetSource":
        """The same source, cut into the blocks that the checkpoints of the first releases count."""
        former = copy.copy(self)
        former.room = parquet_sizes.FORMER_ROOM
        return former

    def spans(self, piece_bytes: int) -> list[Span]:
        return spans_of([size for _, size in self._groups], piece_bytes)

    def rows_of(self, span: Span) -> int:
        return sum(rows for rows, _ in self._groups[slice(*span)])

    def size_of(self, span: Span) -> int:
        return share_of(self.size, self._groups, span)

    def _blocks(self, span: Span) -> Iterator[Block]:
        projection = self._projection()
        types = {
            name: self.schema.field(name).type for name in (self.schema.names if projection is None else projection)
        }
        first = sum(rows for rows, _ in self._groups[: span[0] or 0])
        with self._reading("Parquet"), open_file(self.file) as raw, open_for_arrow(self.file, raw) as (native, check):
            stored = footer_of(self.file).schema
            ends = itertools.accumulate(parquet_sizes.count_leaves(field.type) for field in stored)
            tops = {
                name: range(start, stop)
                for name, (start, stop) in zip(stored.names, itertools.pairwise([0, *ends]), strict=True)
                if name in types
            }
            times = [name for name, leaves in tops.items() if self._int96.intersection(leaves)]
            strings = {
                name: types[name]
                for name in tops
                if lists.has_offsets(types[name]) and stored.field(name).type == types[name]
            }
            plain = types.keys() - times - strings.keys()
            batches = self._batches(raw, native, range(len(self._groups))[slice(*span)], tops, times, strings)
            for batch in sizes.in_blocks(batches, self.path, self.options, strings):
                check()
                block = self._block(first, batch.select(range(batch.num_columns - len(times))) if times else batch)
                for name, coarse in zip(times, batch.columns[batch.num_columns - len(times) :], strict=True):
                    block.columns[name] = _without_overflow(block.columns[name], coarse)
                block.coded = {name: type_ for name, type_ in strings.items() if block.columns[name].type != type_}
                block.columns.update({name: self._as_declared(block, name, types[name]) for name in plain})
                yield block
                first += batch.num_rows

    def _as_declared(self, block: Block, name: str, type_: pa.DataType) -> pa.Array:
        """A file lacks the columns and fields that its table has gained since, and a list the size in its hint."""
        if name not in block.columns:
            return pa.nulls(block.rows, type_)
        if (array := block.columns[name]).type == type_:
            return array
        try:
            return array.cast(type_)
        except pa.ArrowException as error:
            if self.file.table_schema is None:
                return array
            raise SourceError(
                f"{self.path}, column {shown(name)}: its table says that it is a {type_}: {error}"
            ) from None

    def _batches(
        self,
        raw: BinaryIO,
        native: Any,
        groups: range,
        tops: dict[str, range],
        times: list[str],
        strings: sizes.Strings,
    ) -> Iterator[Any]:
        """Batches of `tops`, followed by `times` once more in microseconds. The `strings` may be dictionaries."""
        leaves = [leaf for indexes in tops.values() for leaf in indexes]
        # Few and large reads suit a bucket and a network's disk.
        buffer_size = max(_BUFFER_BYTES // max(len(leaves), 8), 1 << 16)
        reader = functools.partial(
            parquet_groups.reader,
            native,
            buffer_size,
            metadata=footer_of(self.file).metadata,
            coerce_int96_timestamp_unit="ns" if self._int96 else "us",
        )
        has_threads = (
            self.threads > 1 and native is not raw
        )  # Arrow's threads must never call Python, which may be ending.
        file, decoder = reader(), parquet_groups.GroupDecoder(raw, reader, tops, strings, self.room, has_threads)
        coarse = reader(coerce_int96_timestamp_unit="us") if times else None
        for group in groups:
            chunks = column_chunks(file, group, leaves)
            if self.options.memory_limit:
                pages = parquet_sizes.oversized_pages(raw, chunks)
                sizes.check_unit(self.path, f"a page of row group {group + 1}", pages, self.options)
            fs.expect(raw, map(parquet_sizes.range_of, chunks))
            rows, batches = decoder.batches(file, group)
            again = coarse.iter_batches(rows, [group], times, use_threads=False) if coarse else None
            done = 0
            try:
                for batch in batches:
                    for column in next(again).columns if again else ():
                        batch = batch.append_column("", column)
                    done += batch.num_rows
                    yield batch
            except pa.ArrowInvalid as error:
                if not parquet_duckdb.has_null_array(error, file.metadata):
                    raise
                first = sum(rows for rows, _ in self._groups[:group])
                rest = range(first + done, first + self._groups[group][0])
                yield from parquet_duckdb.batches(self.path, raw, list(tops), rest)


def _without_overflow(fine: pa.Array, coarse: pa.Array) -> pa.Array:
    """INT96 times in nanoseconds, or as text if any lies outside the years 1677 to 2262, where those wrap around."""
    if fine.type == coarse.type:
        return fine
    if pa.types.is_timestamp(fine.type):
        micro, nano = (array.view(pa.int64()).fill_null(0).to_numpy() for array in (coarse, fine))
        if (np.abs(micro) <= _MICROSECONDS).all():
            return fine
        digits = pc.utf8_lpad(pa.array(nano - micro * 1000).cast(pa.string()), 3, "0")
        parts = pc.extract_regex(coarse.cast(pa.string()), r"^(?P<time>[^.]*\.?\d*)(?P<zone>.*)$").flatten()
        return pc.binary_join_element_wise(parts[0], digits, parts[1], "")
    fine, coarse = lists.plain(fine), lists.plain(coarse)
    if pa.types.is_struct(fine.type):
        fields = list(map(_without_overflow, fine.flatten(), coarse.flatten()))
        return pa.StructArray.from_arrays(fields, fine.type.names, mask=fine.is_null())
    values = _without_overflow(fine.flatten(), coarse.flatten())
    return pa.LargeListArray.from_arrays(lists.splits_of(lists.lengths_of(fine)), values, mask=fine.is_null())
