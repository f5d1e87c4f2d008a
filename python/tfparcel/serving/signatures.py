"""Traces a function on structured values into the signatures of a SavedModel, which see only plain tensors."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from parcelio.client.names import EXAMPLES_INPUT, ROWS_INPUT, signature_names
from parcelio.client.specs_file import StoredFunction
from parcelio.errors import InputError
from tfparcel.serving import examples, names, shared_fields
from tfparcel.serving.description import signature_fields
from tfparcel.serving.invariants import validated
from tfparcel.serving.screen import can_screen, may_lose_axes, screened
from tfparcel.serving.sizes import shapes_of
from tfparcel.serving.validation import checked_decoded, checked_request, is_batch
from tfparcel.specs import Layout, layout_of, row_fingerprint, spec_of
from tfparcel.transform import transforms_in
from tfparcel.transform.id_tables import checked_ids, mark
from tfparcel.values.portable.rows import components_of_rows

_plain_python = tf.autograph.experimental.do_not_convert
_Tensors = Sequence[tf.Tensor]


class Signatures:
    """The signatures of one function. Each decodes and checks its input, and then calls the one trace of `fn`."""

    def __init__(
        self, name: str, fn: Callable[[Any], Any], input_spec: Any, example_features: Mapping[str, Any] | None
    ) -> None:
        self._inputs = layout = layout_of(input_spec)
        _require_tensors(layout, "input_spec")
        self._names = names.input_names(layout)
        self._specs = names.tensor_specs(layout, self._names)
        self._rows = shared_fields.layout_of_rows(layout) if is_batch(layout) else layout

        def serve(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return self._flat_outputs(fn(validated(_plain_python(layout.rebuild)(tensors))))

        self.trace = tf.function(serve).get_concrete_function(*self._specs)
        self.transforms = transforms_in(self.trace)
        self._ids = checked_ids(self.trace, self.transforms)
        own = signature_names(name)
        self.by_name = {own.tensors: self._signature(self._from_tensors, self._specs)}
        sizes = {field.shape[0] for field in layout.fields} if is_batch(layout) else set()
        self._takes_rows = bool(sizes) and len(sizes - {None}) <= 1 and tf.variant not in layout.dtypes
        if self._takes_rows:
            self.by_name[own.rows] = self._signature(self._from_rows, [tf.TensorSpec([None], tf.string, ROWS_INPUT)])
        if example_features is None:
            example_features = examples.features_for(self._rows.spec, self.transforms)
        self._features = dict(example_features or {})
        if self._features:
            spec = tf.TensorSpec([None], tf.string, EXAMPLES_INPUT)
            self.by_name[own.examples] = self._signature(self._from_examples, [spec])

    def described(self) -> StoredFunction:
        return StoredFunction(
            input_spec=json.loads(self._inputs.json),
            output_spec=json.loads(self._outputs.json),
            inputs=signature_fields(self._inputs, "input", examples.defaults_of(self._features)),
            outputs=signature_fields(self._outputs, "output"),
            row_fingerprint=row_fingerprint(self._rows.spec).hex() if self._takes_rows else None,
        )

    @_plain_python
    def _flat_outputs(self, result: Any) -> list[tf.Tensor]:
        try:
            self._outputs = layout = layout_of(spec_of(result))
        except ValueError as error:
            raise InputError(f"the result of fn cannot be exported: {error}") from None
        _require_tensors(layout, "the result of fn")
        self._output_names = names.output_names(layout)
        return layout.flatten(result)

    def _signature(self, decode: Callable[..., _Tensors], specs: list[tf.TensorSpec]) -> Any:
        def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            mark(self._ids)
            with tf.name_scope("request"), tf.device("/CPU:0"):
                tensors = decode(*inputs)
            for tensor, spec in zip(tensors, self._specs, strict=True):
                tensor.set_shape(spec.shape)
            return dict(zip(self._output_names, self.trace(*tensors), strict=True))

        return tf.function(serve, autograph=False).get_concrete_function(*specs)

    def _from_tensors(self, *tensors: tf.Tensor) -> _Tensors:
        if can_screen(self._inputs):
            return screened(self._inputs, self._specs, tensors, self._checked)
        return self._checked(*tensors)

    def _checked(self, *tensors: tf.Tensor) -> _Tensors:
        return checked_request(
            self._inputs, self._names, _with_shapes(_with_lost_axes(tensors, self._specs), self._specs)
        )

    def _from_rows(self, rows: tf.Tensor) -> _Tensors:
        tensors = components_of_rows(rows, self._rows)
        for tensor, spec in zip(tensors, names.tensor_specs(self._rows, self._names), strict=True):
            tensor.set_shape(spec.shape)
        return shared_fields.collapsed(self._inputs, checked_decoded(self._rows, self._names, tensors))

    def _from_examples(self, records: tf.Tensor) -> _Tensors:
        batch = tf.io.parse_example(tf.ensure_shape(records, [None]), self._features)
        tensors = self._rows.flatten_argument(batch, f"the batch parsed from {EXAMPLES_INPUT}")
        if not examples.give_sound_batches(self._features, self._rows.spec):
            tensors = _with_shapes(tensors, names.tensor_specs(self._rows, self._names))
            tensors = checked_request(self._rows, self._names, tensors)
        return shared_fields.collapsed(self._inputs, tensors)


def _with_shapes(tensors: _Tensors, specs: Sequence[tf.TensorSpec]) -> list[tf.Tensor]:
    """A server feeds whatever shape it is sent, so a declared one is not a check."""
    return [
        tf.raw_ops.EnsureShape(input=tensor, shape=spec.shape, name=spec.name)
        for tensor, spec in zip(tensors, specs, strict=True)
    ]


def _with_lost_axes(tensors: _Tensors, specs: Sequence[tf.TensorSpec]) -> list[tf.Tensor]:
    """JSON has only [] for a tensor of no rows, such as the indices of an empty SparseTensor."""
    result, number = list(tensors), functools.cache(functools.partial(tf.constant, dtype=tf.int64))
    inner = {position: tuple(spec.shape[1:]) for position, spec in enumerate(specs) if may_lose_axes(spec)}
    for (position, sizes), shape in zip(inner.items(), shapes_of([tensors[at] for at in inner]), strict=True):
        # The last size alone tells, unless the spec's is 0. TFLite knows that size, and so drops these ops.
        if sizes[-1]:
            total = tf.raw_ops.StridedSlice(
                input=shape, begin=number((-1,)), end=number((0,)), strides=number((1,)), end_mask=1
            )
        else:
            total = tf.reduce_sum(shape, keepdims=True) + (tf.size(shape, tf.int64) - 1)
        # 0 ** total is 1 for the shape [0]. Any other that gains axes is left with a wrong rank.
        lost = tf.raw_ops.Tile(input=number(sizes), multiples=tf.raw_ops.Pow(x=number(0), y=total))
        whole = tf.raw_ops.ConcatV2(values=[shape, lost], axis=number(0))
        result[position] = tf.raw_ops.Reshape(tensor=tensors[position], shape=whole)
    return result


def _require_tensors(layout: Layout, subject: str) -> None:
    if not layout.dtypes:
        raise InputError(f"{subject} has no tensors, and a signature needs at least one")
    if layout.resource_path is not None:
        raise InputError(f"{subject}{layout.resource_path} is a resource, which cannot cross a signature")
