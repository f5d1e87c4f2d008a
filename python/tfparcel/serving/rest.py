"""Tensors to and from the JSON of TensorFlow Serving's REST API, in its columnar form."""

from typing import Any

import numpy as np
import tensorflow as tf

from parcelio.client import rest
from parcelio.client.names import DEFAULT, ROWS, signature_names
from parcelio.errors import InputError
from tfparcel.serving.names import output_names, tensor_specs
from tfparcel.serving.requests import from_response, to_request
from tfparcel.specs import layout_of

_CELL_TYPES: dict[tf.DType, set[type]] = {tf.string: {str, dict}, tf.bool: {bool}}


def to_rest_request(batch: Any, input_spec: Any = None, *, signature: str = DEFAULT, function: str = DEFAULT) -> str:
    """The body to post to `/v1/models/NAME:predict`, as for `to_request`. `function` names one of several.

    It is in the columnar form. Bytes that are not UTF-8 go as base64.
    """
    tensors, own = to_request(batch, input_spec, signature=signature), signature_names(function)
    for name, tensor in tensors.items():
        rest.require_json_dtype(name, tensor.dtype.name, ROWS)
    inputs = {name: tensor_to_json(tensor) for name, tensor in tensors.items()}
    return rest.request_body(own.tensors if signature == DEFAULT else own.rows, inputs)


def from_rest_response(body: str | bytes | dict[str, Any], output_spec: Any) -> Any:
    """The structured value in a server's answer, given as text or as parsed JSON.

    An answer that holds an error raises a ValueError.
    """
    layout = layout_of(output_spec)
    specs = {spec.name: spec for spec in tensor_specs(layout, output_names(layout))}
    outputs = rest.outputs_of(body, list(specs))
    return from_response({name: _from_json(value, specs[name]) for name, value in outputs.items()}, output_spec)


def tensor_to_json(tensor: tf.Tensor) -> Any:
    if tensor.dtype == tf.string:
        return np.asarray(np.frompyfunc(rest.string_to_json, 1, 1)(np.array(tensor.numpy(), object)), object).tolist()
    return tensor.numpy().tolist()


def _from_json(value: Any, spec: tf.TensorSpec) -> tf.Tensor:
    cells = np.array(value, object)
    if cells.size == 0 and cells.ndim < (spec.shape.rank or 0):  # JSON loses the dimensions after an empty one
        cells = cells.reshape(*cells.shape, *(size or 0 for size in spec.shape[cells.ndim :]))
    # numpy would turn 1.5 into the integer 1, and "1" into a number.
    kinds = set(map(type, cells.flat))
    allowed = _CELL_TYPES.get(spec.dtype, {int} if spec.dtype.is_integer else {int, float})
    try:
        if kinds - allowed:
            raise InputError(f"it holds {' and '.join(sorted(kind.__name__ for kind in kinds - allowed))}")
        if spec.dtype == tf.string:
            return tf.reshape(tf.constant([rest.string_from_json(cell) for cell in cells.flat], tf.string), cells.shape)
        return tf.constant(cells.astype(spec.dtype.as_numpy_dtype))
    except (ValueError, OverflowError) as error:
        raise InputError(f"the response's {spec.name} is not a tensor of {spec.dtype.name}: {error}") from None
