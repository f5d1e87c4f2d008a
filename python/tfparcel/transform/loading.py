"""Loads a transform with TensorFlow alone."""

import functools
import weakref
from collections.abc import Callable, Collection, Mapping
from typing import Any

import tensorflow as tf

from parcelio import fs
from parcelio.errors import InputError
from parcelio.outputs import layout
from parcelio.outputs.vocabularies.stable import StableVocabulary
from tfparcel import specs
from tfparcel._compat.resaving import make_saveable
from tfparcel._temporary import TemporaryFolder
from tfparcel.errors import as_tensorflow_errors
from tfparcel.specs.conversion import converted
from tfparcel.specs.scan import to_tensor
from tfparcel.specs.splits import with_int64_splits, with_splits_dtype
from tfparcel.transform import model, raw_features, raw_schema, reading
from tfparcel.transform.file_access import outside_ops
from tfparcel.transform.graph import TransformGraph
from tfparcel.transform.meaning import Meaning
from tfparcel.transform.unknown import counting_unknown

_LOADED: "weakref.WeakSet[Transform]" = weakref.WeakSet()


@tf.autograph.experimental.do_not_convert
@as_tensorflow_errors()
def load_transform(path: fs.Path, version: str | None = None) -> "Transform":
    """Loads the current version of the transform in `path`, or the one with the id `version`.

    It copies the version into the temporary directory, and checks the copy against the manifest. So the transform
    keeps working after that version is pruned, and the copy goes when the transform does.

    Raises:
      tf.errors.NotFoundError: there is no such transform or version.
      tf.errors.DataLossError: a file is not as it was written.
    """
    return _load(path, version, confined=False)


@as_tensorflow_errors()
def load_confined(path: fs.Path, version: str | None = None) -> "Transform":
    """As `load_transform`, for Keras's safe mode: a transform may read its own assets, and touch nothing else."""
    return _load(path, version, confined=True)


def _load(path: fs.Path, version: str | None, *, confined: bool) -> "Transform":
    # A private copy, since saving the transform reads its assets again, perhaps after its version has been pruned.
    with TemporaryFolder("model") as temporary:
        copy = temporary.path
        info = reading.copy_transform(path, version, copy)
        if layout.MODEL not in info.files:
            model.check_transform(info.directory, info.files)
        if confined and (ops := outside_ops(model.read(f"{copy}/{layout.TRANSFORM_FN_DIR}"))):
            raise InputError(
                f"the transform can reach files or processes outside itself, through {', '.join(ops)}. "
                "If you trust it, load the model with safe_mode=False"
            )
        with tf.init_scope():
            return Transform(info, temporary)


class Transform(tf.Module):
    """One version of a transform: call it on a dict of batched features. `load_transform` makes it.

    As an attribute of a module, it is saved into that module's SavedModel with its tables and assets. A call with an
    unknown key or a wrong spec raises a ValueError.
    """

    def __init__(self, info: reading.TransformInfo, temporary: TemporaryFolder) -> None:
        super().__init__(name="transform")
        copy = temporary.path
        self._info, self._copy = info, copy
        folder = f"{copy}/{layout.TRANSFORM_FN_DIR}"
        self._model = tf.saved_model.load(folder)
        make_saveable(self._model)
        self._graph = TransformGraph(self._model, model.read(folder))
        self.meaning = Meaning(info, copy)
        self._vocabularies = self.meaning.vocabularies
        self._function_for = functools.cache(functools.partial(_trace, self._graph, info.digest))
        self._raw_schema = functools.cache(functools.partial(_raw_schema_in, copy))
        _LOADED.add(self)
        temporary.keep_for(self._graph)  # which each traced function holds
        temporary.keep_for(self._vocabularies)  # which `meaning` holds
        # Under this name, it makes the object that tf.saved_model.load restores callable too.
        self.__dict__["__call__"] = _saved_call(self._function_for(frozenset(self._graph.input_spec)), self.input_spec)

    @property
    def path(self) -> str:
        return self._info.path

    @property
    def local_directory(self) -> str:
        """A copy of this version in the stock layout, which lasts as long as this object."""
        return self._copy

    @property
    def version(self) -> str | None:
        """The version's id, or None for a directory as stock tf.Transform wrote it."""
        return self._info.version

    @property
    def digest(self) -> str:
        """The SHA-256 of its model and assets, which is the same in every copy."""
        return self._info.digest

    @property
    def input_spec(self) -> dict[str, tf.TypeSpec]:
        return dict(self._graph.input_spec)

    @property
    def output_spec(self) -> dict[str, tf.TypeSpec]:
        return dict(self._graph.output_spec)

    @property
    def required_inputs(self) -> dict[str, list[str]]:
        """For each output, the inputs that it is computed from."""
        return self._graph.required_inputs()

    @property
    def vocabulary_names(self) -> tuple[str, ...]:
        return self._vocabularies.names

    @property
    def stable_vocabularies(self) -> dict[str, StableVocabulary]:
        """Those of `stable_ids`, each with its `size`, `capacity`, `is_full`, `oov_ids` and `num_ids`.

        `retired` and `forgotten` count the ids whose tokens have expired or were purged.
        """
        return dict(self.meaning.stable)

    @as_tensorflow_errors()
    def raw_feature_spec(self) -> dict[str, Any] | None:
        """The `tf.io` features that parse to its inputs, with their defaults. None if it does not record them."""
        content, origin = self._raw_schema(), f"{self._info.directory}/{layout.RAW_SCHEMA}"
        return None if content is None else raw_features.features_of(content, self.input_spec, origin)

    def vocabulary_by_name(self, name: str) -> list[bytes]:
        return list(self._vocabularies.lines(name).to_pylist())

    def vocabulary_size_by_name(self, name: str) -> int:
        """The number of entries, without buckets for values outside the vocabulary."""
        return len(self._vocabularies.lines(name))

    def vocabulary_file_by_name(self, name: str) -> str:
        """A local path, which lasts as long as this object."""
        return self._vocabularies.path(name)

    @tf.autograph.experimental.do_not_convert
    def __call__(self, features: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the outputs that can be computed from `features`, which may lack inputs such as the label."""
        expected = self._graph.input_spec
        if not isinstance(features, Mapping):
            raise InputError(f"a transform takes a dict of features, not a {type(features).__name__}")
        if unknown := [key for key in features if key not in expected]:
            raise InputError(f"the transform has no input {unknown[0]!r}; its inputs are {list(expected)}")
        inputs = {key: _as_tensor(key, value, expected[key]) for key, value in features.items()}
        found = {key: tf.type_spec_from_value(value) for key, value in inputs.items()}
        if not all(expected[key].is_compatible_with(spec) for key, spec in found.items()):
            specs.require_match({key: expected[key] for key in found}, found, "the transform's input")
        return self._function_for(frozenset(inputs))(inputs)

    def counting_unknown(self, inputs: Collection[str]) -> Callable[[Mapping[str, Any]], tuple[dict[str, Any], Any]]:
        """A function of these inputs. With the outputs, it gives for each vocabulary [unknown tokens, all tokens]."""
        return counting_unknown(self._graph, self.meaning, inputs)

    def tokens_looked_up(self, features: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        """For each lookup that these features can feed, by the name of its op, the tokens that it is asked for."""

        def keys(features: Mapping[str, Any]) -> dict[str, tf.Tensor]:
            _, ops = self._graph.apply_watching(features, self.meaning.recipes.lookups)
            return {name: tf.reshape(op.inputs[1], [-1]) for name, op in ops.items()}

        return dict(self._run(keys, features))

    def texts_made_from(self, features: Mapping[str, Any]) -> list[tf.Tensor]:
        """Each tensor of strings that it computes from these features alone, flat."""

        def texts(features: Mapping[str, Any]) -> list[tf.Tensor]:
            names = {name for key in features for name in self._graph.text_ops_of(key)}
            ops = self._graph.apply_watching(features, sorted(names))[1].values()
            return [tf.reshape(output, [-1]) for op in ops for output in op.outputs if output.dtype == tf.string]

        return list(self._run(texts, features))

    def _run(self, function: Callable[[Mapping[str, Any]], Any], features: Mapping[str, Any]) -> Any:
        signature = [{name: self._graph.input_spec[name] for name in features}]
        return tf.function(function, input_signature=signature, autograph=False).get_concrete_function()(dict(features))

    def __repr__(self) -> str:
        return f"<Transform {self._info.path!r}, version {self.version}>"


def transforms_in(function: Any) -> list[Transform]:
    """The loaded transforms that a concrete function calls, at any depth, and any others with the same digest."""
    loaded = sorted(_LOADED, key=lambda transform: (transform.version or "", transform.path))
    called = called_by(function, [one.digest for one in loaded])
    return [one for one in loaded if one.digest in called]


def called_by(function: Any, digests: Collection[str]) -> set[str]:
    """Those of `digests` whose transforms a concrete function calls, also through a model that was loaded."""
    if not digests:
        return set()
    names = " ".join(inner.signature.name for inner in function.graph.as_graph_def().library.function)
    return {digest for digest in digests if _function_name(digest) in names}


def _function_name(digest: str) -> str:
    return f"transform_{digest[:16]}"


def _trace(graph: TransformGraph, digest: str, keys: frozenset[str]) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    def transform(features: Mapping[str, Any]) -> dict[str, Any]:
        return graph.apply(features)

    transform.__name__ = _function_name(digest)  # all that a graph keeps of where a function came from
    signature = {key: graph.input_spec[key] for key in sorted(keys)}
    function = tf.function(transform, input_signature=[signature], autograph=False)
    function.get_concrete_function()  # first calls that trace would add up to a warning about retracing
    return function


def _saved_call(function: Any, spec: dict[str, tf.TypeSpec]) -> Any:
    """`function`, with a second trace if the spec has other row splits than TensorFlow makes by default."""
    usual = with_int64_splits(spec)
    if usual == spec:
        return function

    def transform(features: Mapping[str, Any]) -> dict[str, Any]:
        return function({key: _as_tensor(key, value, spec[key]) for key, value in features.items()})

    both = tf.function(transform, autograph=False)
    for one in (spec, usual):
        both.get_concrete_function(one)
    return both


def _raw_schema_in(directory: str) -> bytes | None:
    path = f"{directory}/{layout.RAW_SCHEMA}"
    return fs.read(path) if fs.is_file(path) else raw_schema.derive(directory)


def _as_tensor(key: str, value: Any, spec: tf.TypeSpec) -> Any:
    try:
        if not isinstance(spec, tf.TensorSpec):  # a dense input takes the spec's dtype even from an array
            value = converted(spec, value)
        if isinstance(value, tf.RaggedTensor) and isinstance(spec, tf.RaggedTensorSpec):
            return with_splits_dtype(value, spec.row_splits_dtype)
        return value if tf.is_tensor(value) and not isinstance(value, tf.Variable) else to_tensor(value, spec.dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"the transform's input {key!r} is not a tensor: {error}") from None
