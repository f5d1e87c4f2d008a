"""The layer that applies a transform."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from parcelio import fs
from parcelio.errors import InputError
from tfparcel import errors
from tfparcel._compat.keras_layers import in_safe_mode
from tfparcel._compat.saved_models import V1Initializer
from tfparcel.keras.base import StructuredLayer
from tfparcel.keras.transform_source import TransformSource, share
from tfparcel.specs import summary
from tfparcel.transform import Transform, load_transform
from tfparcel.transform.id_digests import IdDigests
from tfparcel.transform.id_tables import ids_given_by, mark
from tfparcel.transform.loading import load_confined


@keras.saving.register_keras_serializable("tfparcel")
class TransformLayer(StructuredLayer):
    """Applies a transform to a dict of raw features, and returns the outputs that can be computed from them.

    A saved model's copy of the transform is checked by its digest, and replaces the one that a constructor loaded. A
    config alone, as from `get_config`, holds the path, version and digest: its layer loads that version at first use.

    Args:
      transform: a transform's directory, or what `load_transform` returned. A saved model holds its own copy.
      version: with a directory, the id of another version than the current one.
    """

    def __init__(
        self,
        transform: str | os.PathLike[str] | Transform | TransformSource,
        *,
        version: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._transform: Transform | None = None
        self._made_from_config = isinstance(transform, TransformSource)
        # Keras has left its safe mode by the time it hands over the assets.
        self._load = load_confined if in_safe_mode() else load_transform
        if isinstance(transform, str | os.PathLike):
            transform = self._load(transform, version)
        elif version is not None:
            raise InputError("version chooses from a directory, but this transform is loaded already")
        if isinstance(transform, TransformSource):
            self._source = transform
        elif isinstance(transform, Transform):
            self._source = TransformSource.of(transform)
            self._hold(transform)
        else:
            raise TypeError(
                f"transform must be a path or come from load_transform, not be a {type(transform).__name__}"
            )

    @property
    def transform(self) -> Transform:
        """For its specs and vocabularies."""
        return self._transform or self._hold(self._source.find(self._load))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "transform": self._source.to_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TransformLayer":
        return cls(**{**config, "transform": TransformSource.from_config(config["transform"])})

    def ids(self) -> dict[str, IdDigests]:
        """Of each vocabulary that gives ids."""
        meaning = self.transform.meaning
        return {name: IdDigests.of(meaning, name) for name in meaning.vocabularies.names if meaning.holds_ids(name)}

    def saved_ids(self, store: Any, name: str) -> IdDigests | None:
        """Those of the vocabulary `name`. The weights files of the first releases have none."""
        return IdDigests.read(store, _label_of(name))

    def save_own_variables(self, store: Any) -> None:
        for name, ids in self.ids().items():
            ids.write(store, _label_of(name))

    def load_own_variables(self, store: Any) -> None:
        """It has none, and `warm_start` has compared the ids by now."""

    def save_assets(self, directory: str) -> None:
        source = self.transform.local_directory
        fs.copy_files(source, fs.normalize(directory), fs.list_files(source))

    def load_assets(self, directory: str | None) -> None:
        if directory is None:
            raise errors.data_loss(f"the saved model lacks the transform of the layer {self.name}")
        saved = self._load(directory)
        if saved.digest != self._source.digest:
            if self._made_from_config:
                raise errors.data_loss(f"the transform saved with the layer {self.name} does not match its digest")
            # A subclassed model has made this layer again, from a directory that has moved on since training.
            self._source = TransformSource.of(saved)
        self._hold(saved)

    def _hold(self, transform: Transform) -> Transform:
        self._transform = transform
        with tf.init_scope():
            self._assets = _AssetsForExport(transform)
        share(transform)
        return transform

    def _check_symbolic(self, inputs: Any) -> None:
        self._check_keys(inputs)
        for key, found in inputs.items():
            spec = self._source.input_spec[key]
            if found.dtype != spec.dtype.name or not spec.shape.is_compatible_with(found.shape):
                raise InputError(
                    f"the transform's input {key!r} is {summary(spec)}, but found {found.dtype} of shape "
                    f"{found.shape}. tfparcel.keras.inputs_for(transform.input_spec) makes inputs that fit"
                )

    def _check_keys(self, inputs: Any) -> None:
        expected = self._source.input_spec
        if not isinstance(inputs, Mapping):
            raise InputError(f"a transform takes a dict of features, not a {type(inputs).__name__}")
        if unknown := [key for key in inputs if key not in expected]:
            raise InputError(f"the transform has no input {unknown[0]!r}; its inputs are {list(expected)}")

    def _output_spec_for(self, inputs: Any) -> dict[str, tf.TypeSpec]:
        self._check_keys(inputs)
        required = self._source.required_inputs
        return {key: spec for key, spec in self._source.output_spec.items() if inputs.keys() >= set(required[key])}

    def _apply(self, inputs: Any) -> dict[str, Any]:
        self._check_keys(inputs)
        for key, value in inputs.items():
            is_half = tf.is_tensor(value) and value.dtype in (tf.float16, tf.bfloat16)
            if is_half and self._source.input_spec[key].dtype == tf.float32:
                raise InputError(
                    f"the transform's input {key!r} was rounded to {value.dtype.name}. "
                    "Under mixed precision, give the model around this layer autocast=False"
                )
        if not tf.executing_eagerly():
            mark(ids_given_by(self.transform))
        return self.transform({key: _as_lists(value, self._source.input_spec[key]) for key, value in inputs.items()})


def _label_of(vocabulary: str) -> str:
    """A name may hold any character, and a key of a weights file may not."""
    return hashlib.sha256(vocabulary.encode()).hexdigest()[:16]


def _as_lists(value: Any, spec: tf.TypeSpec) -> Any:
    """Keras exports every input as dense. For a ragged or sparse feature, each cell of one is a value."""
    if not isinstance(value, tf.Tensor) or not spec.shape.is_compatible_with(value.shape):
        return value
    if isinstance(spec, tf.RaggedTensorSpec):
        lists = tf.RaggedTensor.from_tensor(value, ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype)
        return tf.RaggedTensor.from_nested_row_splits(lists.flat_values, lists.nested_row_splits, validate=False)
    if isinstance(spec, tf.SparseTensorSpec):
        return tf.SparseTensor(
            tf.where(tf.ones_like(value, tf.bool)), tf.reshape(value, [-1]), tf.shape(value, tf.int64)
        )
    return value


class _AssetsForExport(tf.saved_model.experimental.TrackableResource, tf.Module):
    """A resource that holds the vocabulary files, since `model.export()` saves only variables and resources.

    A file that is not saved leaves this machine's path in the graph, with no warning.
    """

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        parts = tf.train.TrackableView(transform).descendants()
        self.parts = [part for part in parts if isinstance(part, tf.saved_model.Asset | V1Initializer)]

    def _create_resource(self) -> tf.Tensor:
        return tf.constant(0)
