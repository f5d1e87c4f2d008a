"""TFRecord files of tf.train.Example or SequenceExample. Every column is a list, and an empty list is an empty cell."""

import contextlib
import functools
import re
import struct
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio import examples
from parcelio.files.decode import sizes, streams
from parcelio.files.decode.blocks import BadRows, Block
from parcelio.files.decode.opening import open_file
from parcelio.files.decode.source import Source, Span, refuse_similar
from parcelio.files.errors import SourceError, damaged

MAX_RECORD_BYTES = 64 << 20
MAX_RECORD_VALUES = 16_000_000
_CHUNK_BYTES = 4 << 20
_SAMPLE_BYTES = 16 << 10
_WINDOW_BYTES = 32 << 10  # in which the starts of records are found with one read
_LENGTH = struct.Struct("<Q")
_FRAME_BYTES = 16  # The length, its checksum, and the checksum of the record.


class TfRecordSource(Source):
    """A TFRecord file, whose spans are pairs of byte offsets."""

    stores_flat = True

    def spans(self, piece_bytes: int) -> list[Span]:
        cuts = [0]
        if self.file.size > piece_bytes and not streams.compression_of(self.file):
            for offset in self._offsets():
                if offset - cuts[-1] >= piece_bytes:
                    cuts.append(offset)
        return list(zip(cuts, [*cuts[1:], None], strict=True))

    def _blocks(self, span: Span) -> Iterator[Block | BadRows]:
        types: dict[str, pa.DataType] = {}
        for first, records in self._records(span):
            if not first:
                check_first_records(self.path, records, self.wanted)
            done = 0
            stops = [len(records)]
            while done < len(records):
                start = done
                try:
                    for rows, columns in self._parsed(records[start : stops[-1]], types):
                        yield Block(self.path, rows, columns, functools.partial(self._place, span, first + done))
                        done += rows
                except examples.RecordError as error:
                    if start + error.index > done:  # The sound records before it come first.
                        stops.append(start + error.index)
                        continue
                    problem = re.sub("^key ", "column ", error.problem)
                    yield BadRows(1, SourceError(f"{self._place(span, first, done)}: {problem}"))
                    done += 1
                stops = [stop for stop in stops if stop > done]

    def _parsed(self, records: pa.Array, types: dict[str, pa.DataType]) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        names = None if self.columns is None else self.wanted
        max_values = MAX_RECORD_VALUES if self.options.memory_limit else 1 << 62
        for rows, columns in examples.parse(records, names, types, max_values):
            types.update({name: array.type for name, array in columns.items() if array.type != pa.null()})
            # A key that no record has is absent, not empty.
            yield rows, {name: array for name, array in columns.items() if names is None or array.null_count < rows}

    def _records(self, span: Span) -> Iterator[tuple[int, pa.Array]]:
        """Batches of records, each after the number of records of the span before it."""
        offset, stop = span[0] or 0, span[1]
        first, rest, size = 0, b"", _CHUNK_BYTES
        with streams.open_stream(self.file) as stream:
            stream.skip(offset)
            while data := stream.read(size if stop is None else min(size, stop - offset)):
                offset += len(data)
                data = rest + data
                try:
                    records, used = examples.unframe(data)
                except examples.DamagedRecordError as error:
                    place = self._place(span, first, error.index).removeprefix(f"{self.path}, ")
                    raise damaged(f"{self.path} is damaged, or is not TFRecord: {place}: {error.problem}") from None
                for start in range(0, len(records), sizes.MAX_BLOCK_ROWS):
                    yield first + start, records[start : start + sizes.MAX_BLOCK_ROWS]
                first, rest, size = first + len(records), data[used:], _CHUNK_BYTES
                if examples.is_tfrecord(rest[:_FRAME_BYTES]):
                    length = _LENGTH.unpack_from(rest)[0]
                    if length > MAX_RECORD_BYTES and self.options.memory_limit:
                        raise SourceError(
                            f"{self._place(span, first, 0)}: the record has {length >> 20} MiB, but the limit is "
                            f"{MAX_RECORD_BYTES >> 20} MiB; pass --no-memory-limit to read it"
                        )
                    size = max(size, min(length + _FRAME_BYTES - len(rest), 1 << 30))
        if rest:
            raise damaged(f"{self.path} is damaged: {len(rest)} bytes after its last whole record")

    def _offsets(self) -> Iterator[int]:
        """Where the records start. Damage ends the list early, and is reported by the piece that reads it."""
        offset, last = 0, self.file.size - _FRAME_BYTES
        with open_file(self.file) as file:
            while offset <= last:
                start = file.seek(offset)
                window = file.read(_WINDOW_BYTES)
                stop = min(start + max(len(window) - _LENGTH.size, 0), last)
                while offset <= stop:
                    yield offset
                    offset += _LENGTH.unpack_from(window, offset - start)[0] + _FRAME_BYTES

    def _place(self, span: Span, first: int, index: int) -> str:
        before = sum(1 for offset in self._offsets() if offset < span[0]) if span[0] else 0
        return f"{self.path}, row {before + first + index + 1}"


def check_first_records(path: str, records: pa.Array, wanted: Collection[str]) -> dict[str, pa.DataType]:
    """The keys of the first few records. Refuses those that would be misread without an error."""
    sizes = np.cumsum(pc.binary_length(records[:1024]).to_numpy())
    records = records[: max(int(np.searchsorted(sizes, _SAMPLE_BYTES)), 1)]
    if any(examples.is_example_list(record.as_buffer()) for record in records[:4]):
        raise SourceError(
            f"{path} holds TF-Ranking's ExampleListWithContext, which is not read. Write the lists as SequenceExample, "
            "or parse the records with TF-Ranking"
        )
    types: dict[str, pa.DataType] = {}
    with contextlib.suppress(examples.RecordError):  # It is reported when its turn comes, if its key is wanted.
        parsed = examples.parse(records, max_values=MAX_RECORD_VALUES)
        types = {key: array.type for _, columns in parsed for key, array in columns.items()}
    refuse_similar(path, wanted, types)
    return types
