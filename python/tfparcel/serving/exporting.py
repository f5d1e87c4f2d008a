"""Writes functions on structured values as a SavedModel."""

import dataclasses
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from parcelio import fs
from parcelio.client import rest
from parcelio.client.names import DEFAULT, signature_names
from parcelio.errors import InputError
from tfparcel.errors import as_tensorflow_errors
from tfparcel.io.stock_parsers import use_stock_parsers
from tfparcel.saved_models import read_graph
from tfparcel.serving.dependencies import dependencies_of, recorded_transforms
from tfparcel.serving.description import describe_model
from tfparcel.serving.info import ModelInfo, model_info
from tfparcel.serving.names import dots_allowed
from tfparcel.serving.placement import move_assets, staged, stamp_for
from tfparcel.serving.signatures import Signatures
from tfparcel.serving.stock_ops import PYTHON_OPS, missing_ops, needs_xla
from tfparcel.serving.xla import remove_jit_compile
from tfparcel.transform.lineage import model_lineage

Function = Callable[[Any], Any]


@as_tensorflow_errors()
def export(
    fn: Function | Mapping[str, Function],
    path: str | os.PathLike[str],
    input_spec: Any,
    *,
    example_features: Mapping[str, Any] | None = None,
    allow_custom_ops: bool = False,
    trained_on: fs.Path | Sequence[fs.Path] | None = None,
) -> ModelInfo:
    """Saves `fn`, with the variables, tables and assets that it uses, as a SavedModel of stock ops.

    `fn` is traced as by `tf.function`, and may hold what it uses as attributes, in a closure or as globals. A file is
    copied into the model only if it fills a table, or is a `tf.saved_model.Asset` that you keep a reference to.

    Args:
      fn: takes one batch of `input_spec` and returns a structured value: a function, tf.Module or Keras model.
        Or a dict of them by name, which share what they use; `input_spec` and `example_features` are then dicts too.
      path: a directory, local or in a bucket. A model that is there is replaced, and stays as it was if `fn` cannot be
        exported. The new one has its own keys for variables and its own folder of assets, so no load mixes the two.
      input_spec: the spec of a batch, such as `batch_spec_of(batch)` or a transform's `input_spec`.
      example_features: how `serving_examples` parses, as for `tf.io.parse_example`. By default it follows the spec,
        with the defaults of the transforms that `fn` calls. A `SparseFeature` or a deeper `RaggedFeature` needs it.
      allow_custom_ops: lets `fn` use ops that TensorFlow Serving lacks, which the server must then have. Serving has
        those of TensorFlow Text and, for inference, of Decision Forests, but none that only XLA or a TPU runs.
        `tf.py_function` is always refused.
      trained_on: the dataset, or several, that `fn` was trained on. The version that this process read is recorded.
        A transform that did not make it, lacks its ids or has had its capacity raised since is refused. Without a
        transform in `fn`, nothing is checked.

    Raises:
      ValueError: `fn` uses an op that a stock server lacks, or two tensors would get the same name.
    """
    with dots_allowed():
        traced = _trace_all(fn, input_spec, example_features)
    root = tf.Module()
    transforms = [transform for signatures in traced.values() for transform in signatures.transforms]
    traces = [signatures.trace for signatures in traced.values()]
    lineage = model_lineage(transforms, recorded_transforms(traces), trained_on)
    stamp = stamp_for(fs.normalize(path))
    setattr(root, f"dependencies{stamp}", dependencies_of(traces, transforms))  # the keys of the variables start so
    by_name = {name: one for signatures in traced.values() for name, one in signatures.by_name.items()}
    if list(traced) == [DEFAULT]:  # by this name, as for Keras's exports, TFLite converts serving_default alone
        root.serve = by_name[DEFAULT]
    functions = {name: signatures.described() for name, signatures in traced.items()}
    with staged(fs.normalize(path)) as directory, dots_allowed():
        tf.saved_model.save(root, directory, by_name)
        use_stock_parsers(directory)
        remove_jit_compile(directory)
        move_assets(directory, stamp)
        # The saved graph, since it also holds what fills the tables.
        graph_bytes, graph = read_graph(directory)
        _refuse_ops(missing_ops(graph.graph_def), allow_custom_ops)
        describe_model(directory, functions, graph_bytes, lineage)
        info = model_info(directory)
    for name, function in functions.items():
        for problem in rest.unwritable(function.outputs or ()):
            warnings.warn(f"TensorFlow Serving can answer {name} over gRPC, but not REST: {problem}", stacklevel=3)
    return dataclasses.replace(info, path=os.fspath(path))


def _trace_all(fn: Any, input_spec: Any, example_features: Mapping[str, Any] | None) -> dict[str, Signatures]:
    if not isinstance(fn, Mapping):
        return {DEFAULT: Signatures(DEFAULT, _callable(fn, "fn"), input_spec, example_features)}
    _check_names(fn)
    if not isinstance(input_spec, Mapping) or input_spec.keys() != fn.keys():
        raise InputError(f"fn has the functions {list(fn)}, so input_spec must be a dict with a spec for each")
    features = example_features or {}
    if unknown := [name for name in features if name not in fn]:
        raise InputError(f"example_features is by function, and fn has no {unknown[0]!r}; it has {list(fn)}")
    traced = {}
    for name, function in fn.items():
        try:
            traced[name] = Signatures(name, _callable(function, f"fn[{name!r}]"), input_spec[name], features.get(name))
        except InputError as error:
            raise InputError(f"in the function {name!r}, {error}") from None
    return traced


def _callable(fn: Any, subject: str) -> Function:
    if not callable(fn):
        kind = type(fn).__name__
        raise TypeError(f"{subject} must be a function, or a module or model that can be called, not a {kind}")
    return fn


def _check_names(functions: Mapping[Any, Any]) -> None:
    if not functions:
        raise InputError("fn is an empty dict, and a model needs at least one function")
    owners: dict[str, str] = {}
    for name in functions:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", name):
            raise InputError(f"a function's name is a letter and then letters, digits or '_.-', but one is {name!r}")
        for signature in signature_names(name):
            if (other := owners.setdefault(signature, name)) != name:
                raise InputError(f"the functions {other!r} and {name!r} would both have the signature {signature!r}")


def _refuse_ops(ops: tuple[str, ...], allow_custom_ops: bool) -> None:
    if python_ops := sorted(PYTHON_OPS.intersection(ops)):
        raise InputError(
            f"fn calls Python through {', '.join(python_ops)} (tf.py_function or tf.numpy_function), "
            "which a SavedModel cannot hold. Write that part with TensorFlow's ops"
        )
    if ops and not allow_custom_ops:
        hint = " parse_rows(..., portable=True) needs none." if "Parcel>ParseRows" in ops else ""
        if any(map(needs_xla, ops)):
            hint += " Some need XLA, which a server has only with --xla_cpu_compilation_enabled."
        raise InputError(
            f"fn uses ops that a stock server lacks: {', '.join(ops)}.{hint} "
            "If the server has them linked in, pass allow_custom_ops=True"
        )
