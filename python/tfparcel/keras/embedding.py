"""The embedding table whose rows follow their tokens. docs/training.md is the manual."""

import contextlib
import dataclasses
import numbers
import os
import weakref
from typing import Any

import keras
import tensorflow as tf

from parcelio.errors import InputError
from tfparcel import errors
from tfparcel._compat.keras_layers import in_symbolic_scope, is_guessed_signature, pass_inputs_untouched
from tfparcel.keras import lookups
from tfparcel.keras.base import require_tensorflow_backend
from tfparcel.transform import Transform
from tfparcel.transform.id_digests import IdDigests
from tfparcel.transform.id_tables import IdUse, mark, note_table
from tfparcel.transform.meaning import meaning_of

_TABLE, _IDS = "0", "ids"  # in a weights file
_EXACT_UP_TO = {tf.bfloat16: 2**8, tf.float16: 2**11, tf.float32: 2**24, tf.float64: 2**53}

# By fingerprint. A clone of a layer shares the original's, whose transform may be long gone.
_in_use: weakref.WeakValueDictionary[str, IdDigests] = weakref.WeakValueDictionary()


@dataclasses.dataclass(frozen=True)
class _Source:
    """What a config says of the vocabulary: enough to build the table, and to know its digests when they come."""

    path: str
    version: str | None
    size: int
    fingerprint: str


@keras.saving.register_keras_serializable("tfparcel")
class Embedding(keras.layers.Layer):
    """An embedding table with a row for each id of a vocabulary. Loaded weights go to the rows of their tokens.

    It takes dense, ragged or sparse ids. A negative id stands for no item: it gives zeros, and a combiner skips it.
    An id past the table is an error, or NaN under XLA, which compiles the layer for dense ids.

    Args:
      transform: a transform's directory, or what `load_transform` returned.
      name: the name of a vocabulary in it, stable or stock. A stock one is refused if the graph does not show the ids
        of its unknown tokens, as with `force_tf_compat_v1`.
      output_dim: the numbers in each row.
      combiner: "sum", "mean" or "sqrtn", to make one vector of each innermost list of ids, and zeros of an empty one.
        Without it, ragged and sparse ids give ragged vectors.
      mask_zero: the id 0 is padding: it is masked, as by Keras's own layer, and a combiner skips it. Negative ids are
        then masked too.
      embeddings_initializer: as in Keras's own layer.
      embeddings_regularizer: as in Keras's own layer.
      layer_name: the layer's own name in its model.
    """

    vocabulary: str
    output_dim: int
    combiner: str | None
    mask_zero: bool
    embeddings_initializer: Any
    embeddings_regularizer: Any
    embeddings: keras.Variable
    _checkpoint_ids: "_CheckpointIds"
    _source: _Source
    _ids: IdDigests | None

    def __init__(
        self,
        transform: str | os.PathLike[str] | Transform | _Source,
        name: str,
        output_dim: int,
        *,
        combiner: str | None = None,
        mask_zero: bool = False,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        layer_name: str | None = None,
        **kwargs: Any,
    ) -> None:
        require_tensorflow_backend(type(self))
        if not isinstance(output_dim, numbers.Integral) or int(output_dim) < 1:
            raise InputError(f"output_dim must be a whole number of at least 1, but is {output_dim!r}")
        if combiner is not None and combiner not in lookups.COMBINERS:
            raise InputError(f"combiner must be None or one of {lookups.COMBINERS}, but is {combiner!r}")
        super().__init__(name=layer_name, autocast=False, **kwargs)
        pass_inputs_untouched(self)
        self.vocabulary, self.output_dim = name, int(output_dim)
        self.combiner, self.mask_zero = combiner, bool(mask_zero)
        self.embeddings_initializer = keras.initializers.get(embeddings_initializer)
        self.embeddings_regularizer = keras.regularizers.get(embeddings_regularizer)
        if isinstance(transform, _Source):
            self._source, self._ids = transform, _in_use.get(transform.fingerprint)
            self._checkpoint_ids = _CheckpointIds(transform.fingerprint, name)
        else:
            self._source, ids = _read(transform, name)
            self.take_ids(ids)
        self.embeddings = self.add_weight(
            shape=(self.input_dim, self.output_dim),
            initializer=self.embeddings_initializer,
            regularizer=self.embeddings_regularizer,
            autocast=False,  # or mixed precision would cast the whole table in each step
            name="embeddings",
        )
        self.built = True
        note_table(self)

    @property
    def input_dim(self) -> int:
        """The number of rows."""
        return self._source.size

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "transform": dataclasses.asdict(self._source),
            "vocabulary": self.vocabulary,
            "output_dim": self.output_dim,
            "combiner": self.combiner,
            "mask_zero": self.mask_zero,
            "embeddings_initializer": keras.initializers.serialize(self.embeddings_initializer),
            "embeddings_regularizer": keras.regularizers.serialize(self.embeddings_regularizer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Embedding":
        config = dict(config)
        source, vocabulary = _Source(**config.pop("transform")), config.pop("vocabulary")
        return cls(source, vocabulary, layer_name=config.pop("name", None), **config)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*(input_shape[:-1] if self.combiner and len(input_shape) > 1 else input_shape), self.output_dim)

    def compute_output_spec(self, inputs: Any) -> Any:
        if inputs.ragged or inputs.sparse:
            self.supports_jit = False
        ragged = (inputs.ragged and inputs.ndim > 2) if self.combiner else (inputs.ragged or inputs.sparse)
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.compute_dtype, ragged=bool(ragged))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        is_dense = not isinstance(inputs, tf.RaggedTensor | tf.SparseTensor)
        is_dense &= not isinstance(inputs, keras.KerasTensor) or not (inputs.ragged or inputs.sparse)
        return keras.ops.greater(inputs, 0) if self.mask_zero and not self.combiner and is_dense else None

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Any) -> Any:
        if isinstance(inputs, tf.RaggedTensor | tf.SparseTensor):
            self.supports_jit = False  # XLA needs to know how many ids there are
        else:
            inputs = tf.convert_to_tensor(inputs)
        self._check_dtype(inputs)
        if not tf.executing_eagerly():
            mark([self.id_use()])
        table, ids = self.embeddings.value, tf.cast(inputs, tf.int64)
        if self.combiner:
            return tf.cast(lookups.combine(table, ids, self.combiner, int(self.mask_zero)), self.compute_dtype)
        return tf.cast(lookups.look_up(table, ids), self.compute_dtype)

    def _check_dtype(self, inputs: Any) -> None:
        """Floats are taken, since `keras.Input` gives them by default, as long as they hold every id exactly."""
        dtype = inputs.dtype
        if dtype.is_integer or in_symbolic_scope() or is_guessed_signature(inputs):
            return
        if self.input_dim > _EXACT_UP_TO.get(dtype, 0):
            raise InputError(f"{self.name} takes ids from 0 to {self.input_dim - 1:,} as integers, not as {dtype.name}")

    def save_own_variables(self, store: Any) -> None:
        store[_TABLE] = self.embeddings
        self.ids().write(store, _IDS)

    def saved_ids(self, store: Any) -> IdDigests | None:
        return IdDigests.read(store, _IDS)

    def has_ids(self, ids: IdDigests) -> bool:
        return ids.fingerprint == self._source.fingerprint

    def id_use(self) -> IdUse:
        return IdUse(self.vocabulary, self._source.fingerprint, self.name)

    def ids(self) -> IdDigests:
        """The digests of its own ids. No property, since Keras reads each of those when it saves or loads."""
        if self._ids is None:
            _, found = _read(self._source.path, self.vocabulary, self._source.version)
            if not self.has_ids(found):
                raise errors.failed_precondition(f"{self._source.path} now has other ids than {self.name} was made for")
            return self.take_ids(found)
        return self._ids

    def take_ids(self, ids: IdDigests) -> IdDigests:
        """Says that the rows are for `ids`, which are as many."""
        self._source = dataclasses.replace(self._source, fingerprint=ids.fingerprint)
        self._checkpoint_ids = _CheckpointIds(ids.fingerprint, self.vocabulary)
        self._ids = _in_use.setdefault(ids.fingerprint, ids)
        return self._ids

    def load_own_variables(self, store: Any) -> None:
        """By now `warm_start` has put the rows of `store` in the order of this layer's ids."""
        self.embeddings.assign(store[_TABLE])


class _CheckpointIds(tf.train.experimental.PythonState):
    """The fingerprint of a table's ids in a `tf.train.Checkpoint`, which restores rows by their places."""

    def __init__(self, fingerprint: str, vocabulary: str) -> None:
        self._fingerprint, self._vocabulary = fingerprint, vocabulary

    def serialize(self) -> str:
        return self._fingerprint

    def deserialize(self, string_value: str | bytes) -> None:
        if tf.compat.as_str(string_value) != self._fingerprint:
            raise InputError(
                f"the checkpoint was trained with other ids of the vocabulary {self._vocabulary!r}, and "
                "tf.train.Checkpoint cannot move rows to their tokens. Use the model's save_weights and load_weights"
            )


@errors.as_tensorflow_errors()
def _read(transform: Any, name: str, version: str | None = None) -> tuple[_Source, IdDigests]:
    """A directory's graph is only read, never loaded."""
    if not isinstance(transform, Transform | str | os.PathLike):
        raise TypeError(f"transform must be a path or come from load_transform, not be a {type(transform).__name__}")
    with contextlib.ExitStack() as stack:
        if isinstance(transform, Transform):
            meaning = transform.meaning
        else:
            meaning = stack.enter_context(meaning_of(transform, version))
        if not meaning.holds_ids(name):
            raise InputError(f"{name!r} in {meaning.title} holds statistics for each key, and gives no ids")
        ids = IdDigests.of(meaning, name)
    if ids.unknown is None:
        raise InputError(
            f"the graph of {meaning.title} does not show which ids the vocabulary {name!r} gives to unknown tokens. "
            "Apply it with one num_oov_buckets and default_value, outside tf.cond, loops and tf.function, and without "
            "force_tf_compat_v1; or use tp.stable_ids"
        )
    return _Source(meaning.info.path, meaning.info.version, len(ids), ids.fingerprint), ids
