"""Writes rows as JSON Lines."""

from typing import BinaryIO

import pyarrow as pa

from parcelio.arrow import json_text, lists, text
from parcelio.arrow.cells import CellError, shown, time_text
from parcelio.errors import InputError
from parcelio.files.convert.rows import Rows

_CHUNK_BYTES = 1 << 20


def write(rows: Rows, preview: Rows, file: BinaryIO, *, exact: bool) -> None:
    done = 0
    for batch in rows.batches():
        batch = _with_text(batch, done)
        step = max(_CHUNK_BYTES * batch.num_rows // (batch.nbytes + 1), 1)
        for start in range(0, batch.num_rows, step):
            objects = json_text.json_of(batch.slice(start, step).to_struct_array())
            file.write(json_text.bytes_of(json_text.joined(objects, "\n")).data)
        done += batch.num_rows


def _is_written_as_text(keys: text.Keys, type_: pa.DataType) -> bool:
    return lists.is_bytes(type_) or pa.types.is_temporal(type_)


def _with_text(batch: pa.RecordBatch, rows_before: int) -> pa.RecordBatch:
    for keys, leaf in lists.leaves_of(batch):
        if lists.is_bytes(lists.unnest(leaf)[1].type) and (row := text.first_not_utf8(leaf)) is not None:
            raise InputError(
                f"row {rows_before + row + 1}, column {'.'.join(keys)!r}: {shown(leaf[row].as_py())} is not UTF-8, "
                "so JSON cannot hold it; Parquet and TFRecord can"
            )
        if pa.types.is_temporal((values := lists.unnest(leaf))[1].type):
            try:
                time_text(values[1])
            except CellError as error:
                row = rows_before + lists.row_of(values[0], error.index)
                raise InputError(f"row {row + 1}, column {'.'.join(keys)!r}: {error.problem}") from None
    return batch.cast(
        pa.schema([field.with_type(text.as_text(field.type, _is_written_as_text)) for field in batch.schema])
    )
