"""The Arrow schema of a batch. docs/files.md gives the mapping."""

import json
from collections.abc import Callable, Sequence

import pyarrow as pa

from parcelio.arrow import lists
from parcelio.errors import InputError
from parcelio.schema import compiled, dtypes
from parcelio.schema.field import Field

# The number is the version of the mapping between tensors and columns.
SPEC_KEY = b"tfparcel.spec.v1"
# Only where the spec alone does not tell the fields, as with an opaque composite.
FIELDS_KEY = b"tfparcel.fields.v1"


def fields_within(shape: Field, fields: Sequence[Field]) -> list[Field]:
    """The dense and ragged fields of the StructuredTensor that has this shape. Each of them shows the shape too."""
    if shape.keys[-1:] != ("_shape",):
        return []
    prefix = shape.keys[:-1]
    return [field for field in fields if field.kind in ("dense", "ragged") and field.keys[: len(prefix)] == prefix]


def has_column(field: Field, fields: Sequence[Field]) -> bool:
    return field.kind != "shape" or not fields_within(field, fields)


def field_type(field: Field, type_of: Callable[[str, str | None], pa.DataType] = dtypes.arrow_type) -> pa.DataType:
    try:
        values = pa.null() if field.kind == "shape" else type_of(field.dtype, field.meaning)
    except InputError as error:
        raise InputError(f"{field.path or 'the batch'}: {error}") from None
    sizes = field.shape[1:]
    if field.kind == "sparse":
        parts = {f"index_{axis}": pa.large_list(pa.int64()) for axis in range(len(sizes))}
        parts["values"] = pa.large_list(values)
        return pa.struct(parts | ({"dense_shape": pa.list_(pa.int64(), len(sizes))} if None in sizes else {}))
    for size in reversed(sizes):
        values = pa.list_(values, size) if size else pa.large_list(values)  # Parquet cannot hold a fixed size of 0.
    return values


def arrow_schema(fields: Sequence[Field], spec_json: str) -> pa.Schema:
    if not fields:
        raise InputError("the batch has no tensors, so it has no rows")
    if all(len(field.keys) == 1 and field.kind != "shape" for field in fields):
        columns = {str(field.keys[0]): field_type(field) for field in fields}
    else:
        types = [(field.names, field_type(field)) for field in fields if has_column(field, fields)]
        columns = lists.group(types, pa.struct)
    metadata = {SPEC_KEY: spec_json}
    # Only an opaque composite hides fields, so most specs need not be compiled to be read.
    may_hide = any(".components" in field.path for field in fields)
    if may_hide and len(compiled.facts_of(spec_json.encode()).paths) != len(fields):
        metadata[FIELDS_KEY] = json.dumps([field.to_json() for field in fields])
    return pa.schema(columns, metadata)
