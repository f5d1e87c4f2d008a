"""Reads a piece of a file as Arrow batches of the columns that are asked for."""

import dataclasses
from collections.abc import Container, Iterable, Iterator

import pyarrow as pa

from parcelio.files.cast.conform import conform
from parcelio.files.decode.blocks import MAX_CELLS, BadRows, Block
from parcelio.files.decode.source import Source, Span
from parcelio.files.discover.inputs import InputFile
from parcelio.files.errors import SourceError
from parcelio.printing import printable


@dataclasses.dataclass(frozen=True)
class Piece:
    """A part of one file that any process can read by itself."""

    source: Source
    span: Span
    size: int = 0  # About how many of the file's bytes it covers.

    @property
    def file(self) -> InputFile:
        return self.source.file

    @property
    def path(self) -> str:
        return self.source.path


def read(piece: Piece, batch_size: int = 8192) -> Iterator[pa.RecordBatch]:
    """The rows of `piece`, in batches that have from one to `batch_size` rows. Every column is a list in each row."""
    for block in blocks_of(piece):
        batch = conform(block, piece.source)
        count = -(-batch.num_rows // batch_size)
        for index in range(count):
            start, stop = (batch.num_rows * bound // count for bound in (index, index + 1))
            yield batch.slice(start, stop - start)


def batches_and_bad_rows(piece: Piece) -> Iterator[pa.RecordBatch | BadRows]:
    """As `read`, with a compact batch for each block. It gives the error of a bad row in its place, and goes on."""
    width = _filling_of_a_row(piece.source)
    for block in piece.source.blocks_and_bad_rows(piece.span):
        if isinstance(block, BadRows):
            yield block
        else:
            for small in _small_blocks(block, piece.source, width):
                yield from _conformed(small, piece.source)


def _conformed(block: Block, source: Source) -> Iterator[pa.RecordBatch | BadRows]:
    try:
        batch = conform(block, source, compact=True)
    except SourceError as error:
        batch = BadRows(1, error)
    if isinstance(batch, BadRows) and block.rows > 1:
        yield from _conformed(block.slice(0, block.rows // 2), source)
        yield from _conformed(block.slice(block.rows // 2, block.rows), source)
    else:
        yield batch


def blocks_of(piece: Piece) -> Iterator[Block]:
    source, width = piece.source, _filling_of_a_row(piece.source)
    return (small for block in source.blocks(piece.span) for small in _small_blocks(block, source, width))


def _small_blocks(block: Block, source: Source, width: int) -> Iterable[Block]:
    """`block` in parts that stay small once their gaps are filled."""
    rows = max(MAX_CELLS // (width + block.longest_vector(map(source.name_of, source.wanted)) + 1), 1)
    if block.rows <= rows:
        return [block]
    return (block.slice(start, min(start + rows, block.rows)) for start in range(0, block.rows, rows))


def _filling_of_a_row(source: Source) -> int:
    """The cells of eight bytes that an empty row takes."""
    defaults = (column.default or () for column in source.columns or ())
    return sum(max(len(each), 1) + sum(len(one) for one in each if isinstance(one, bytes)) // 8 for each in defaults)


def notes_of(sources: Iterable[Source | Piece], but: Container[str] = ()) -> list[str]:
    """What the user should know about the files: each topic once, however many files it concerns."""
    found: dict[str, dict[str, str]] = {}
    for each in sources:
        source = each.source if isinstance(each, Piece) else each
        for topic, note in list(source.notes.items()):  # Other threads may add to them.
            if topic not in but:
                found.setdefault(topic, {})[note] = source.path
    return [
        printable(next(iter(notes)) + (f" (and {len(notes) - 1} more like it)" if len(notes) > 1 else ""))
        for notes in found.values()
    ]
