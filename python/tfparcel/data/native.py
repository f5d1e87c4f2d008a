"""What the datasets that tfparcel's ops make share."""

import contextlib
import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.dataset_options_pb2 import Options

from parcelio import interrupts
from parcelio.datasets import DatasetInfo
from parcelio.errors import InputError
from tfparcel._compat.auto_sharding import before_auto_sharding
from tfparcel._compat.tf_data import OpDataset, graphs_being_traced, graphs_of, upstream_of
from tfparcel.specs import Field, Layout, leaves, nests, opaque

plain_python = tf.autograph.experimental.do_not_convert

_SOURCES = "_tfparcel_sources"
_NUM_SHARDS = "_tfparcel_num_shards"


@interrupts.held()
def native_dataset(
    layout: Layout, make: Callable[..., tf.Tensor], inputs: Sequence[tf.data.Dataset] = ()
) -> tf.data.Dataset:
    """The batches of `layout` from an op that has the attr `as_components`, and that reads `inputs`."""
    if _has_only_leaves(layout.spec) or (_holds_nested_composite(layout.spec) and _is_held_by_fields(layout)):
        return OpDataset(layout.spec, functools.partial(make, as_components=False), inputs)
    components = OpDataset(tuple(layout.component_specs), functools.partial(make, as_components=True), inputs)
    return components.map(plain_python(lambda *tensors: layout.rebuild(tensors)))


@interrupts.held()
def sharded_once(dataset: tf.data.Dataset, num_shards: int) -> tf.data.Dataset:
    """A worker's share, of which tf.distribute would otherwise keep only a share again."""
    if num_shards == 1:
        return dataset
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    options.dataset_name = f"{_NUM_SHARDS}_{num_shards}"  # which still shows where only its variant is left
    setattr(dataset, _NUM_SHARDS, num_shards)
    for graph in graphs_being_traced():  # such as that of a flat_map, which drops the options
        setattr(graph, _NUM_SHARDS, num_shards)
    before_auto_sharding(_refuse_sharding_twice)
    return dataset.with_options(options)


def _refuse_sharding_twice(dataset: tf.data.Dataset, workers: int) -> None:
    """Options that are set later override those of `sharded_once`, and those that are set in a function are lost."""
    parts = [part for each in upstream_of(dataset) for part in (each, *graphs_of(each))]
    counts = [getattr(part, _NUM_SHARDS) for part in parts if hasattr(part, _NUM_SHARDS)]
    counts += [count for part in parts if isinstance(part, tf.Graph) for count in _captured_shares(part)]
    policy = dataset.options().experimental_distribute.auto_shard_policy
    if counts and workers > 1 and policy != tf.data.experimental.AutoShardPolicy.OFF:
        raise InputError(
            f"this dataset was read with num_shards={counts[0]}, and its auto_shard_policy, {policy.name}, would shard "
            f"it again among {workers} workers, so that no worker reads some of the rows. Leave out num_shards, or set "
            "the policy to OFF"
        )


def _captured_shares(graph: Any) -> list[int]:
    """The `num_shards` of each share that was made outside a function, and is used in it."""
    counts: list[int] = []
    for tensor in graph.external_captures:
        if tensor.dtype == tf.variant and not tf.is_symbolic_tensor(tensor):
            with tf.init_scope(), contextlib.suppress(tf.errors.InvalidArgumentError):  # It is no dataset.
                options = Options.FromString(tf.raw_ops.GetOptions(input_dataset=tensor).numpy())
                name, _, count = options.dataset_name.rpartition("_")
                counts += [int(count)] if name == _NUM_SHARDS else []
    return counts


def seed_of(seed: Any) -> Any:
    if seed is None:
        # TensorFlow draws it, so that tf.random.set_seed counts.
        # Not `tf.int64.max`, whose bare `except` swallows Ctrl-C.
        return tf.random.uniform([], maxval=2**63 - 1, dtype=tf.int64)
    return int(seed) % 2**63 if isinstance(seed, numbers.Integral) else seed


def seeds_of(seed: Any) -> dict[str, Any]:
    """An op's seed, and the one for workers that each keep a part of its batches, and so must not draw their own."""
    return {"seed": seed_of(seed), "agreed_seed": seed_of(0 if seed is None else seed)}


def note_sources(dataset: tf.data.Dataset, infos: Sequence[DatasetInfo]) -> None:
    """Records the versions that `dataset` reads as the current ones, so that writing it back undoes no commit."""
    setattr(dataset, _SOURCES, infos)


def sources_of(dataset: tf.data.Dataset) -> list[DatasetInfo]:
    """Those that were noted for `dataset` and its inputs."""
    return [info for each in upstream_of(dataset) for info in getattr(each, _SOURCES, ())]


def _has_only_leaves(node: Any) -> bool:
    """Whether the op can give tf.data's own form of the elements."""
    if isinstance(node, nests.ExtensionTypeSpec):
        return False
    return not leaves.is_opaque(node) and all(_has_only_leaves(child) for _, child in nests.parts_of(node) or ())


def _holds_nested_composite(node: Any) -> bool:
    """Other composites keep their mapped function, which the keys of released checkpoints name."""
    if leaves.is_opaque(node):
        return any(isinstance(leaf, tf.RaggedTensorSpec) for leaf in tf.nest.flatten(opaque.fields_of(node)))
    return any(_holds_nested_composite(child) for _, child in nests.parts_of(node) or ())


def _is_held_by_fields(layout: Layout) -> bool:
    """Whether tf.data would hold a batch as the op gives it: each dense field as it is, and a variant for each ragged.

    A composite's spec decides that, so this looks at what it puts into an Optional.
    """

    def hold(*tensors: tf.Tensor) -> None:
        tf.experimental.Optional.from_value(layout.rebuild(tensors))

    graph = tf.function(hold, autograph=False).get_concrete_function(*layout.component_specs).graph
    held = [op for op in graph.get_operations() if op.type == "OptionalFromValue"][-1].inputs

    def is_field(field: Field, tensor: tf.Tensor) -> bool:
        values, *splits = (part.name for part in graph.inputs[field.components])
        if field.kind == "ragged" and tensor.op.type == "RaggedTensorToVariant":
            parts = [part.name for part in tensor.op.inputs]
            return parts == [*splits, values] and not tensor.op.get_attr("batched_input")
        return field.kind == "dense" and tensor.name == values

    return len(held) == len(layout.fields) and all(map(is_field, layout.fields, held))
