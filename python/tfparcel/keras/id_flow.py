"""Which weights of a model the ids of a `TransformLayer` reach, found in a trace of the model."""

import contextlib
from collections.abc import Collection
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfparcel._compat.keras_loading import layers_in, replacing
from tfparcel.keras.embedding import Embedding
from tfparcel.keras.transform_layer import TransformLayer
from tfparcel.transform.id_digests import IdDigests

_SHAPE_OPS = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}


class _Call(NamedTuple):
    layer: Any
    graph: tf.Graph
    ops: range  # the places in the graph of those that it added
    outputs: Any


class IdFlow:
    """A trace of a model, in which the ids of one `TransformLayer` can be followed."""

    def __init__(self, model: Any, source: TransformLayer) -> None:
        self._model, self._source = model, source
        self._tables = [layer for layer in layers_in(model) if isinstance(layer, Embedding)]
        self._calls: list[_Call] = []
        self._graph = self._trace()

    def other_weights(self, name: str, old: IdDigests, new: IdDigests) -> str | None:
        """Weights that depend on the ids of the vocabulary `name`, and do not know their tokens, in words."""
        own = [table for table in self._tables if table.has_ids(new)]
        if self._graph is None:
            return None if own or not self._model.weights else f"the weights of {self._model.name}"
        for layer in layers_in(self._model):  # A label's ids never enter the model.
            scores = isinstance(layer, keras.layers.Dense) and layer.units == len(old) > 1
            if scores and any(output.shape.rank and output.shape[-1] == len(old) for output in self._graph.outputs):
                return f"the weights of {layer.name}, which gives a score for each id,"
        # A graph of TensorFlow 1 does not show which outputs depend on a vocabulary.
        outputs = self._source.transform.meaning.outputs_of(name) if new.unknown is not None else None
        return self._follow(self._graph, outputs, own)

    def _follow(self, graph: Any, outputs: Collection[str] | None, own: list[Embedding]) -> str | None:
        ids = {
            _values_of(value).name
            for call in self._calls
            if call.layer is self._source
            for key, value in call.outputs.items()
            if outputs is None or key in outputs
        }
        paths = {id(variable.value.handle): variable.path for variable in self._model.variables}
        weights = {
            inner.name: f"the weights {paths.get(id(outer), inner.op.name)}"
            for outer, inner in graph.captures
            if inner.dtype == tf.resource
        }
        settled = {place for call in self._calls if call.layer in (self._source, *own) for place in call.ops}
        for place, op in enumerate(graph.get_operations()):
            if place in settled or op.type in _SHAPE_OPS:
                continue
            found = next((weights[tensor.name] for tensor in op.inputs if tensor.name in weights), None)
            takes_ids = any(tensor.name in ids for tensor in op.inputs)
            if found and takes_ids:
                return found
            if found:
                weights |= {tensor.name: found for tensor in op.outputs}
            elif takes_ids:  # a mask is the same whatever the ids are
                ids |= {tensor.name for tensor in op.outputs if tensor.dtype != tf.bool}
        return None

    def _trace(self) -> Any:
        """None if the model does not take the inputs that are guessed, or calls those layers in graphs of their own."""
        with contextlib.ExitStack() as stack:
            for layer in (self._source, *self._tables):
                stack.enter_context(replacing(layer, "call", self._recording(layer)))
            try:
                function = tf.function(lambda inputs: self._model(inputs))  # noqa: PLW0108 - a model has no name
                graph = function.get_concrete_function(self._input_spec()).graph
            except Exception:  # the user's code may raise anything
                return None
        return graph if self._calls and all(call.graph is graph for call in self._calls) else None

    def _input_spec(self) -> Any:
        if getattr(self._model, "inputs", None):
            return keras.tree.map_structure(_spec_of, self._model.input)
        return self._source.transform.input_spec

    def _recording(self, layer: Any) -> Any:
        call = layer.call

        @tf.autograph.experimental.do_not_convert
        def record(inputs: Any) -> Any:
            graph = tf.compat.v1.get_default_graph()
            first, outputs = len(graph.get_operations()), call(inputs)
            self._calls.append(_Call(layer, graph, range(first, len(graph.get_operations())), outputs))
            return dict(outputs) if isinstance(outputs, dict) else outputs  # the caller may change its dict

        return record


def _spec_of(tensor: keras.KerasTensor) -> tf.TypeSpec:
    kind = tf.RaggedTensorSpec if tensor.ragged else tf.SparseTensorSpec if tensor.sparse else tf.TensorSpec
    return kind(tensor.shape, tensor.dtype)


def _values_of(value: Any) -> tf.Tensor:
    return value.flat_values if isinstance(value, tf.RaggedTensor) else getattr(value, "values", value)
