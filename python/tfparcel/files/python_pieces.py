"""The source over the files that parcelio reads. It orders and batches natively, and asks Python for each block."""

import ctypes
import dataclasses
import functools
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from parcelio import bridge, interrupts
from parcelio.files.decode import ahead, formats
from parcelio.files.decode.blocks import BadRows
from parcelio.files.decode.dataset import DatasetSource
from parcelio.files.decode.parquet import ParquetSource
from parcelio.files.decode.typed import TypedSource
from parcelio.files.options import ReadOptions
from parcelio.files.plan import reader, survey
from tfparcel._compat.tf_data import OpDataset
from tfparcel._native import ops
from tfparcel.data.native import note_sources, plain_python
from tfparcel.files.file_order import FileOrder
from tfparcel.files.tensors import TensorMaker
from tfparcel.specs import leaves

_PIECE_BYTES = 4 << 20
_LEAST_PIECE_BYTES = 256 << 10
_READ_AHEAD_A_CORE = 2 << 20
_MAX_READ_AHEAD = 16 << 20
# What a bad row counts for in the reading ahead, so that a file of them is not searched through before the first error.
_BAD_ROW_BYTES = 64 << 10

_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read(order: FileOrder, maker: TensorMaker, options: ReadOptions, *, exact: bool) -> tf.data.Dataset:
    # Where rows have no index, cutting a file reads it once. That is of no use to one reader in order.
    has_index = formats.format_of(order.files[0], options) in ("parquet", "arrow", "dataset")
    is_cut = order.split_files and (has_index or order.share.is_shuffled or order.share.count > 1)
    piece_bytes = _piece_bytes(order) if is_cut else None
    pieces = survey.split(order.files, maker.columns, options, piece_bytes=piece_bytes, exact=exact)
    # In order, the lanes after the first get only a few blocks ahead.
    for piece in pieces if not is_cut or (has_index and not order.share.is_shuffled) else ():
        piece.source.threads = ahead.thread_count()
    has_former = any(isinstance(piece.source, ParquetSource) for piece in pieces)
    source = _Reader(pieces, maker, len(pieces) if has_former else 0)
    source.warn(pieces)
    if not tf.executing_eagerly():
        _readers_of_graphs.append(source)
    sizes = np.array([piece.size for piece in pieces], np.int64)
    counts = [piece.source.rows_of(piece.span) for piece in pieces if isinstance(piece.source, TypedSource)]
    rows = np.array(counts, np.int64) if len(counts) == len(pieces) else None
    make = functools.partial(
        ops.parcel_pieces_dataset,
        **order.whole_pieces(sizes, rows, 16 if order.share.is_shuffled else 4, _read_ahead(order), source.first),
        reader=bridge.lend(source),
        spec=maker.layout.text,
        dtypes=maker.layout.dtypes,
    )
    dataset = OpDataset(leaves.reshape(maker.layout.spec, lambda leaf: [order.static_rows, *leaf.shape[1:]]), make, [])
    opened = dict.fromkeys(piece.source for piece in pieces)
    note_sources(dataset, [each.data.info for each in opened if isinstance(each, DatasetSource)])
    with interrupts.held():
        return dataset.map(plain_python(maker.last_step)) if maker.has_last_step else dataset


def _read_ahead(order: FileOrder) -> int:
    """The bytes that each lane loads at a time. More than the cores can decode meanwhile only costs fresh pages."""
    return _MAX_READ_AHEAD if order.is_remote else min(_MAX_READ_AHEAD, _READ_AHEAD_A_CORE * int(pa.cpu_count()))


def _piece_bytes(order: FileOrder) -> int:
    """Small enough for a share to end between two pieces. One that it ended in would be read by two workers."""
    if order.share.count == 1:
        return _PIECE_BYTES
    share = sum(file.size for file in order.files) // order.share.count
    return min(_PIECE_BYTES, max(_LEAST_PIECE_BYTES, share // 16))


@dataclasses.dataclass
class _Reader:
    pieces: list[reader.Piece]
    maker: TensorMaker
    first: int  # The number of the first piece. Lower ones are the same pieces in the blocks of the first releases.
    topics: set[str] = dataclasses.field(default_factory=set)  # Of the notes that have been given.

    def piece(self, number: int) -> reader.Piece:
        piece = self.pieces[number % len(self.pieces)]
        if number < self.first and isinstance(piece.source, ParquetSource):
            return dataclasses.replace(piece, source=piece.source.with_former_blocks())
        return piece

    def warn(self, pieces: Sequence[reader.Piece]) -> None:
        topics = [topic for piece in pieces for topic in list(piece.source.notes)]
        for note in reader.notes_of(pieces, but=self.topics):
            warnings.warn(note, stacklevel=2)
        self.topics.update(topics)


# The op keeps its reader alive, but a graph may run the op at any time.
_readers_of_graphs: list[_Reader] = []


@bridge.operation
def open_piece(source: _Reader, number: int) -> bridge.Answer:
    return bridge.Answer(held=_blocks(source, number))


@bridge.operation
def next_block(blocks: Iterator[bridge.Answer]) -> bridge.Answer:
    return next(blocks, bridge.Answer())


def _blocks(source: _Reader, number: int) -> Iterator[bridge.Answer]:
    """Each block of a piece as its bytes, its rows, and the addresses of its ArrowSchema and its ArrowArray.

    Bad rows have the error as text in the place of the addresses.
    """
    piece = source.piece(number)
    for batch in reader.batches_and_bad_rows(piece):
        source.warn([piece])
        if isinstance(batch, BadRows):
            yield bridge.Answer([_BAD_ROW_BYTES, batch.rows], str(batch.error).encode(errors="backslashreplace"))
            continue
        capsules = batch.select(source.maker.field_columns).__arrow_c_array__()
        addresses = map(_address_in, capsules, (b"arrow_schema", b"arrow_array"))
        yield bridge.Answer([batch.nbytes, batch.num_rows, *addresses], held=capsules)
