"""A tf.data.Dataset that one op makes.

`tf.data.experimental.from_variant` is public, but forgets the datasets that the op reads, and with them their options
and the tables that their functions use. It also leaves the op's `output_types` and `output_shapes` to be guessed.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from parcelio import interrupts


class OpDataset(tf.data.Dataset):
    """A tf.data dataset that one of our ops makes."""

    def __init__(self, element_spec: Any, make: Callable[..., tf.Tensor], inputs: Sequence[tf.data.Dataset]) -> None:
        """`make` takes the attrs that every dataset op has."""
        self._element_spec = element_spec
        self._input_datasets = list(inputs)
        self._name = None
        with interrupts.held(), tf.device("/CPU:0"):
            super().__init__(make(**self._common_args))

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._input_datasets

    @property
    def element_spec(self) -> Any:
        return self._element_spec


def has_global_seed() -> bool:
    """Whether `tf.random.set_seed` was called. Only TensorFlow's stand-in for a missing seed tells, in public."""
    return tf.compat.v1.get_seed(1)[0] != 87654321


def upstream_of(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """`dataset`, and all those that it reads. No public name gives a dataset's inputs."""
    found, waiting = {}, [dataset]
    while waiting:
        if id(each := waiting.pop()) not in found:
            found[id(each)] = each
            waiting += each._inputs()
    return list(found.values())


def graphs_of(dataset: tf.data.Dataset) -> list[tf.Graph]:
    """Those of its own functions, such as a `flat_map`'s. No public name gives them."""
    return [wrapper.function.graph for wrapper in dataset._functions()]


def graphs_being_traced() -> Iterator[tf.Graph]:
    """That of the function being traced, and those of the functions that call it."""
    graph = tf.compat.v1.get_default_graph()
    while graph.building_function:
        yield graph
        graph = graph.outer_graph
