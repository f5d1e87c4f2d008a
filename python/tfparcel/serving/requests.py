"""A structured batch to the named tensors of a request, and those of a response back."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from parcelio.client.names import DEFAULT, ROWS, ROWS_INPUT
from parcelio.client.rest import require_names
from parcelio.errors import InputError
from tfparcel import errors
from tfparcel.serving import names, shared_fields
from tfparcel.serving.validation import checked_response
from tfparcel.specs import layout_of
from tfparcel.specs.layout import open_value
from tfparcel.values import serialize_rows


def to_request(batch: Any, input_spec: Any = None, *, signature: str = DEFAULT) -> dict[str, tf.Tensor]:
    """The inputs of `serving_default` or `serving_rows`, by name. Those of a named function are the same.

    With `input_spec`, the batch is checked against it, and Python's numbers and lists take its dtypes. For gRPC, pass
    each tensor through `tf.make_tensor_proto`.
    """
    if input_spec is None:
        layout, tensors = open_value(batch)
    else:
        layout = layout_of(input_spec)
        tensors = layout.flatten_argument(batch)
    if signature not in (DEFAULT, ROWS):
        raise InputError(f"signature must be {DEFAULT!r} or {ROWS!r}, but is {signature!r}")
    if signature == DEFAULT:
        return dict(zip(names.input_names(layout), tensors, strict=True))
    rows = shared_fields.layout_of_rows(layout).rebuild(shared_fields.spread(layout, tensors))
    return {ROWS_INPUT: serialize_rows(rows)}


def from_response(outputs: Mapping[str, Any], output_spec: Any) -> Any:
    """The structured value in the outputs of any signature: tensors, arrays, or the TensorProtos of a gRPC response.

    Their names, dtypes, shapes, splits and indices are checked.
    """
    layout = layout_of(output_spec)
    expected = names.output_names(layout)
    require_names(outputs, expected)
    tensors = [_as_tensor(outputs[spec.name], spec) for spec in names.tensor_specs(layout, expected)]
    try:
        return layout.rebuild(checked_response(layout, expected, tensors))
    except tf.errors.InvalidArgumentError as error:
        raise InputError(f"in the response, {errors.message_of(error)}") from None


def _as_tensor(value: Any, spec: tf.TensorSpec) -> tf.Tensor:
    if isinstance(value, TensorProto):
        value = tf.constant(tf.make_ndarray(value), tf.as_dtype(value.dtype))
    # An array has a dtype already, and a hint would round it. An empty one of objects does not say that it is text.
    hint = spec.dtype if spec.dtype == tf.string or not hasattr(value, "dtype") else None
    tensor = tf.convert_to_tensor(value, dtype_hint=hint)
    if not spec.is_compatible_with(tensor):
        raise InputError(
            f"the response's {spec.name} must be {spec.dtype.name} of shape {spec.shape}, "
            f"but is {tensor.dtype.name} of shape {tensor.shape}"
        )
    return tensor
