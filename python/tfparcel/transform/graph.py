"""A loaded transform's graph, and the part of it that some of its inputs can feed."""

import collections
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import meta_graph_pb2

from tfparcel._compat.graph_functions import share_functions
from tfparcel.transform import distinct, model
from tfparcel.transform.model import node_name


class TransformGraph:
    """A loaded transform's function, with the specs and the tensors' names of its inputs and outputs."""

    def __init__(self, loaded: Any, saved: meta_graph_pb2.MetaGraphDef) -> None:
        self.input_spec = model.input_spec(saved)
        self._is_v1 = model.is_v1(saved)
        if self._is_v1:
            self._function = loaded.signatures[model.V1_SIGNATURE]
            signature = saved.signature_def[model.V1_SIGNATURE]
            self._inputs = {key: model.component_names(info) for key, info in signature.inputs.items()}
        else:
            function = getattr(loaded, model.FUNCTION)
            (self._function,) = getattr(function, "concrete_functions", [function])
            self._inputs = _group(self.input_spec, self._function.inputs)
        outputs = tf.nest.pack_sequence_as(
            self._function.structured_outputs, self._function.outputs, expand_composites=True
        )
        self.output_spec = {key: model.unnamed(tf.type_spec_from_value(outputs[key])) for key in sorted(outputs)}
        self._outputs = _group(self.output_spec, self._function.outputs)

    def apply(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Adds to the function being traced the outputs that depend on no other inputs than these."""
        if len(inputs) == len(self.input_spec) and not self._is_v1:
            return _rebuild(self.output_spec, _flatten(self._function(*_flatten(inputs))))
        return self.apply_watching(inputs, ())[0]

    def apply_watching(
        self, inputs: Mapping[str, Any], ops: Iterable[str]
    ) -> tuple[dict[str, Any], dict[str, tf.Operation]]:
        """Like `apply`, and gives the copies of those of `ops` that these inputs can feed.

        A lookup of an input that is `distinct.Coded` is asked only for its entries.
        """
        coded = {key: one for key, one in inputs.items() if isinstance(one, distinct.Coded)}
        inputs = {**inputs, **{key: tf.gather(*one) for key, one in coded.items()}}
        blocked = self._downstream_of(name for key in self._inputs.keys() - inputs.keys() for name in self._inputs[key])
        outputs = {
            key: spec
            for key, spec in self.output_spec.items()
            if blocked.isdisjoint(map(node_name, self._outputs[key]))
        }
        watched = [name for name in ops if name not in blocked]
        if not (outputs or watched):
            return {}, {}
        feeds = dict(zip((name for key in sorted(inputs) for name in self._inputs[key]), _flatten(inputs), strict=True))
        graph = self._function.graph
        feeds.update((inner.name, tf.identity(outer)) for outer, inner in graph.captures)
        fetches = [name for key in outputs for name in self._outputs[key]]
        graph_def = _upstream_of([*fetches, *watched, *feeds], graph.as_graph_def(add_shapes=True), blocked)
        nodes = {node.name for node in graph_def.node}
        if lookups := {op: one for key, one in coded.items() for op in self.lookups_of(key) if op in nodes}:
            feeds |= distinct.look_up_entries(graph_def, lookups)
            fetches = [f"{distinct.result_of(node_name(n))}:0" if node_name(n) in lookups else n for n in fetches]
        share_functions(graph, tf.compat.v1.get_default_graph())
        found = tf.graph_util.import_graph_def(graph_def, feeds, [*fetches, *watched], name="")
        return _rebuild(outputs, found[: len(fetches)]), dict(zip(watched, found[len(fetches) :], strict=True))

    def lookups_of(self, key: str) -> list[str]:
        """The ops that look up that input as it is, if it is a vector of strings."""
        if self.input_spec[key] != distinct.CODED_SPEC.entries:
            return []
        return [op.name for op in distinct.lookups_of(self._function.graph.get_tensor_by_name(self._inputs[key][0]))]

    def text_ops_of(self, key: str) -> list[str]:
        """The ops that make strings from that input."""
        names = self._downstream_of(self._inputs[key]) - set(map(node_name, self._inputs[key]))
        ops = map(self._function.graph.get_operation_by_name, sorted(names))
        return [op.name for op in ops if any(output.dtype == tf.string for output in op.outputs)]

    def required_inputs(self) -> dict[str, list[str]]:
        reached = {key: self._downstream_of(self._inputs[key]) for key in self.input_spec}
        return {
            output: [key for key, nodes in reached.items() if not nodes.isdisjoint(map(node_name, tensors))]
            for output, tensors in self._outputs.items()
        }

    def _downstream_of(self, tensors: Iterable[str]) -> set[str]:
        """The nodes whose values depend on `tensors`. Control edges, which tie outputs to checks, do not count."""
        reached = set(map(node_name, tensors))
        pending = [self._function.graph.get_operation_by_name(name) for name in reached]
        while pending:
            for consumer in (op for output in pending.pop().outputs for op in output.consumers()):
                if consumer.name not in reached:
                    reached.add(consumer.name)
                    pending.append(consumer)
        return reached


def _upstream_of(tensors: Iterable[str], graph_def: Any, blocked: Collection[str]) -> Any:
    """The graph that computes `tensors`, with all its checks but those among the `blocked` nodes."""
    nodes = {node.name: node for node in graph_def.node}
    kept = {}
    pending = collections.deque(map(node_name, tensors))
    while pending:
        node = nodes[pending.pop()]
        if node.name not in kept:
            kept[node.name] = node
            node.input[:] = [name for name in node.input if node_name(name) not in blocked]
            node.attr.pop("_class", None)  # it may ask to be placed with a node that has gone
            pending.extend(map(node_name, node.input))
    return tf.compat.v1.GraphDef(node=kept.values(), versions=graph_def.versions)


def _flatten(values: Any) -> list[Any]:
    return tf.nest.flatten(values, expand_composites=True)


def _group(specs: Mapping[str, tf.TypeSpec], tensors: Iterable[tf.Tensor]) -> dict[str, list[str]]:
    """The names of each feature's components, given those of all in the order of tf.nest."""
    remaining = iter(tensors)
    return {key: [next(remaining).name for _ in _flatten(specs[key])] for key in sorted(specs)}


def _rebuild(specs: Mapping[str, tf.TypeSpec], tensors: list[tf.Tensor]) -> dict[str, Any]:
    for tensor, component in zip(tensors, _flatten(specs), strict=True):
        tensor.set_shape(component.shape)
    return tf.nest.pack_sequence_as(specs, tensors, expand_composites=True)
