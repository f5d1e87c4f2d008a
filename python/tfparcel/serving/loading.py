"""Loads an exported model as functions on structured values."""

import os
import re
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from parcelio import fs
from parcelio.client.names import chosen_function
from parcelio.client.specs_file import SPECS_FILE, SpecsFile, StoredFunction
from parcelio.errors import InputError
from tfparcel import errors
from tfparcel._compat.resaving import make_saveable
from tfparcel._temporary import TemporaryFolder
from tfparcel.errors import as_tensorflow_errors
from tfparcel.saved_models import read_graph
from tfparcel.serving import names
from tfparcel.serving.dependencies import note_loaded
from tfparcel.serving.description import FunctionSpecs, check_assets, description_of, specs_of, whole_specs
from tfparcel.specs import layout_of

# TensorFlow takes the path of a checkpoint for a pattern.
_PATTERN = re.compile(r"[*?\[\\]")


@tf.autograph.experimental.do_not_convert
@as_tensorflow_errors()
def load(path: str | os.PathLike[str]) -> "Model":
    """Loads the model that `export` wrote to `path`.

    TensorFlow's loaders take `*`, `?` and `[` in a path for a pattern, so such a model, and one in a bucket, is read
    through a temporary copy.

    Raises:
      tf.errors.NotFoundError: there is no SavedModel at `path`.
      tf.errors.DataLossError: its graph, specs or assets are damaged.
      ValueError: `export` did not write it.
    """
    path = fs.normalize(path)
    graph_bytes, _ = read_graph(path)
    stored = description_of(path, graph_bytes)
    if stored is None:
        raise InputError(
            f"the SavedModel at {path} has no {SPECS_FILE}: tfparcel.export did not write it, or the file was "
            "left out of a copy. tf.saved_model.load reads it without specs"
        )
    check_assets(path, stored)
    with tf.init_scope(), names.dots_allowed():
        model = Model(path, stored)
    if read_graph(path)[0] != graph_bytes:  # or else the specs would be the old model's
        raise errors.failed_precondition(f"the model at {path} was replaced while it was loaded. Load it again")
    return model


class Model(tf.Module):
    """An exported model: call it on a batch of `input_spec`. Of several functions, call `model["user"]`.

    `load` makes it. It checks its input against the stored spec, and works eagerly, in `tf.function`, in `Dataset.map`
    and in another `export`. It takes Python lists for dense, ragged and sparse fields, and row splits of either dtype.
    """

    def __init__(self, path: str, stored: SpecsFile) -> None:
        super().__init__(name="model")
        specs = {name: specs_of(function) for name, function in stored.functions.items()}
        self._loaded = _load(path)
        make_saveable(self._loaded)
        note_loaded(self._loaded, stored.transforms)
        self._functions = {
            name: ModelFunction(self._loaded, name, one, stored.functions[name]) for name, one in specs.items()
        }

    @property
    def functions(self) -> dict[str, "ModelFunction"]:
        """By name. An only function that was given no name is called `serving_default`."""
        return dict(self._functions)

    @property
    def input_spec(self) -> Any:
        """As `export` was given it: for named functions, a dict by their names."""
        return self._specs().input_spec

    @property
    def output_spec(self) -> Any:
        return self._specs().output_spec

    @property
    def signatures(self) -> Mapping[str, Any]:
        """The functions on named tensors, as `tf.saved_model.load` gives them."""
        return self._loaded.signatures

    def __getitem__(self, function: str) -> "ModelFunction":
        return self._functions[chosen_function(self._functions, function)]

    @tf.autograph.experimental.do_not_convert
    def __call__(self, batch: Any) -> Any:
        return self._functions[chosen_function(self._functions, None)](batch)

    def _specs(self) -> FunctionSpecs:
        return whole_specs({name: FunctionSpecs(f.input_spec, f.output_spec) for name, f in self._functions.items()})


class ModelFunction(tf.Module):
    """One function of a loaded model: call it on a batch of `input_spec`."""

    def __init__(self, loaded: Any, name: str, specs: FunctionSpecs, stored: StoredFunction) -> None:
        super().__init__(name="function")
        self._loaded, self._signature = loaded, name
        self._inputs, self._outputs = layout_of(specs.input_spec), layout_of(specs.output_spec)
        if stored.inputs is None:  # format 1
            self._inputs, self._outputs = self._inputs.flat, self._outputs.flat
        self._input_names, self._output_names = names.input_names(self._inputs), names.output_names(self._outputs)

    @property
    def input_spec(self) -> Any:
        return self._inputs.spec

    @property
    def output_spec(self) -> Any:
        return self._outputs.spec

    @tf.autograph.experimental.do_not_convert
    def __call__(self, batch: Any) -> Any:
        tensors = self._inputs.flatten_argument(batch, "the model's input")
        request = dict(zip(self._input_names, tensors, strict=True))
        with names.dots_allowed():
            response = self._loaded.signatures[self._signature](**request)
        return self._outputs.rebuild([response[name] for name in self._output_names])


def _load(path: str) -> Any:
    """Where TensorFlow cannot read `path` itself, it gets a copy, which lasts as long as what it loads."""
    if fs.is_local(path) and not _PATTERN.search(path):
        return tf.saved_model.load(path)
    with TemporaryFolder("model") as temporary:
        copy = temporary.path
        fs.copy_files(path, copy, fs.list_files(path))
        loaded = tf.saved_model.load(copy)
        temporary.keep_for(loaded)
        return loaded
