"""A structured value as bytes, in the format of docs/byte-format.md."""

from typing import Any

import tensorflow as tf

from parcelio.errors import InputError
from tfparcel._native import ops
from tfparcel.specs import Layout, layout_of
from tfparcel.values.calls import as_tensor, layout_and_components, layout_for, native_call


@native_call
def serialize(value: Any) -> tf.Tensor:
    """`value` and its spec as a scalar string. Equal values give equal bytes."""
    layout, components = layout_and_components(value, None)
    return ops.parcel_serialize(components, storable(layout).flat.text)


@native_call
def parse(data: Any, spec: Any = None) -> Any:
    """The value in a scalar string, validated and checked against `spec`, which only eager mode can do without."""
    data = as_tensor(data, tf.string, "parse")
    layout = storable(layout_for(data, spec, "parse"))
    return layout.rebuild(ops.parcel_parse(data, layout.dtypes, layout.text))


@native_call
def serialize_rows(batch: Any) -> tf.Tensor:
    """One string for each row of `batch`, with a fingerprint of its structure in place of the spec."""
    layout, components = layout_and_components(batch, None)
    return ops.parcel_serialize_rows(components, storable(layout).text, layout.rows.text)


@native_call
def parse_rows(data: Any, batch_spec: Any, portable: bool = False) -> Any:
    """One batch from a vector of strings, each a row from `serialize_rows` or `serialize`, validated in full.

    With `portable`, the decoder is built from stock ops: slower, but the graph runs where tfparcel is not installed.
    It accepts the same rows, if they are below 2 GiB. In a graph, it reports a damaged row as an InvalidArgumentError
    rather than a DataLossError.
    """
    if portable:
        from tfparcel.values.portable import parse_rows_portably

        return parse_rows_portably(data, batch_spec)
    layout = storable(layout_of(batch_spec))
    data = as_tensor(data, tf.string, "parse_rows")
    return layout.rebuild(ops.parcel_parse_rows(data, layout.dtypes, layout.text, layout.rows.text))


def storable(layout: Layout) -> Layout:
    if layout.resource_path is not None:
        place = f"{layout.resource_path}: " if layout.resource_path else ""
        raise InputError(f"{place}a resource cannot be stored: it is a handle to state in this process")
    return layout
