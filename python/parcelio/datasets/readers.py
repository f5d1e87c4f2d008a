"""The native reader of shards, the same that tf.data's source uses."""

from parcelio import _native
from parcelio.datasets import codecs  # noqa: F401 - it registers its functions with the bridge
from parcelio.errors import DataLossError
from parcelio.schema import Schema


def fields_json(schema: Schema) -> bytes:
    """What `FieldsOf` in tf_ops/core/shards/buffers.h reads, and no more."""
    return _native.to_json(
        [
            {
                "path": field.path,
                "kind": field.kind,
                "dtype": field.dtype,
                "shape": field.shape,
                "ragged_rank": field.ragged_rank,
                "splits_dtype": field.splits_dtype,
            }
            for field in schema
        ]
    )


def new_reader(schema: Schema, plan: bytes, seed: int = 0) -> _native.Handle:
    """A native reader of the rows of `plan`. It serves one thread at a time."""
    return _native.Handle("reader_new", fields_json(schema), plan, seed, malformed=DataLossError)
