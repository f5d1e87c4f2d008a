"""The Arrow schema of a spec, and the spec of an Arrow schema."""

import functools
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from parcelio.errors import InputError
from parcelio.schema import from_arrow
from parcelio.schema.arrow_types import SPEC_KEY
from parcelio.schema.field import TEXT
from tfparcel import specs
from tfparcel.specs import Field
from tfparcel.specs.batches import with_any_rows

# Each batch of a stream asks again. A stored spec is not kept, since its types may be registered later.
_plain_spec = functools.lru_cache(maxsize=16)(specs.spec_from_json)


def column_keys(field: Field) -> tuple[str, ...]:
    """The name of the column that holds `field`, then the names of the struct fields down to it."""
    return tuple(map(str, field.keys)) or ("value",)


def schema_for(spec: Any) -> pa.Schema:
    """The schema of `to_arrow` for batches of `spec`. Its metadata holds the spec."""
    return specs.layout_of(with_any_rows(spec)).schema.arrow


def stored_spec(schema: pa.Schema) -> Any:
    """The spec in the metadata of `schema`, or None if it has none or its columns have been changed since."""
    layout = _stored_layout(schema)
    whole = layout and from_arrow.unchanged_columns(schema, layout.schema) == {*schema.names, *layout.schema.names}
    return layout.spec if layout and whole else None


def spec_for(schema: pa.Schema) -> Any:
    """The stored spec for the columns that it still describes, and for the others a spec that follows their types."""
    layout = _stored_layout(schema)
    found = from_arrow.schema_of(schema, stored=layout.schema if layout else None)
    if layout and found.spec_json == layout.schema.spec_json:
        return layout.spec
    described = {field.path for field in layout.fields} if layout else set()
    for field in found:
        if field.meaning not in (None, TEXT) and field.path not in described:  # its unit would be lost
            raise from_arrow.no_dtype(field.keys, field.meaning)
    spec = (specs.spec_from_json if layout else _plain_spec)(found.spec_json)
    return {name: spec[name] for name in schema.names if name in spec} if isinstance(spec, Mapping) else spec


def _stored_layout(schema: pa.Schema) -> specs.Layout | None:
    text = (schema.metadata or {}).get(SPEC_KEY)
    try:
        return None if text is None else specs.layout_of(with_any_rows(specs.spec_from_json(text)))
    except ValueError as error:
        raise InputError(f"the spec in the schema's metadata is not valid: {error}") from None
