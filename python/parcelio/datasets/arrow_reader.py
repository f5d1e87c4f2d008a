"""Rows from the native reader as Arrow batches."""

import ctypes
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from parcelio import _native
from parcelio.arrow import lists
from parcelio.datasets.readers import new_reader
from parcelio.errors import DataLossError
from parcelio.schema import Field, Schema, arrow_types, dtypes


class ArrowReader:
    """A reader of the rows of one plan, as Arrow batches. It serves one thread at a time."""

    def __init__(self, schema: Schema, plan: bytes, seed: int = 0) -> None:
        self._schema = schema
        # The native code gives one array for each field. Most schemas want nothing more.
        self._is_flat = len(schema.arrow) == len(schema) and not any(
            len(field.keys) > 1 or dtypes.is_converted(field.dtype) for field in schema
        )
        types = ((field.name, arrow_types.field_type(field, dtypes.bits_type)) for field in schema)
        self._flat = schema.arrow if self._is_flat else pa.schema(types)
        self._reader = new_reader(schema, plan, seed)

    def batches(self, batch_size: int | None) -> Iterator[pa.RecordBatch]:
        """Without a size, a batch is a block."""
        size = int(batch_size or 0)
        stream = iter(_native.ArrowStream(self._flat, "reader_stream", self._reader, size, malformed=DataLossError))
        return stream if self._is_flat else (self._finished(batch) for batch in stream)

    def take(self, rows: np.ndarray) -> pa.RecordBatch:
        """`rows` are int64, in one piece of memory."""
        array = _native.ArrowArray(self._flat)
        address = rows.ctypes.data_as(ctypes.c_void_p)
        _native.call("reader_take", self._reader, address, len(rows), array.room, malformed=DataLossError)
        return self._finished(pa.record_batch(array))

    def _finished(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self._is_flat:
            return batch
        arrays = [
            (field.names, _converted(column, field) if dtypes.is_converted(field.dtype) else column)
            for field, column in zip(self._schema, batch.columns, strict=True)
            if arrow_types.has_column(field, self._schema.fields)
        ]
        return pa.RecordBatch.from_arrays(
            list(lists.group(arrays, lists.struct_of).values()), schema=self._schema.arrow
        )


def _converted(array: pa.Array, field: Field) -> pa.Array:
    """With its bits as the numbers that they are."""
    if pa.types.is_struct(array.type):  # a sparse field
        parts = dict(zip(array.type.names, array.flatten(), strict=True))
        return lists.struct_of(parts | {"values": _converted(parts["values"], field)})
    if pa.types.is_large_list(array.type):
        return pa.LargeListArray.from_arrays(array.offsets, _converted(array.values, field))
    if pa.types.is_fixed_size_list(array.type):
        return pa.FixedSizeListArray.from_arrays(_converted(array.values, field), array.type.list_size)
    return dtypes.from_bits(array, field.dtype)
