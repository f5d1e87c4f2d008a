"""Changes what tf.Transform's analyzers are given of each batch, while the job traces a module.

No statistic counts a NaN, and a vocabulary gets its tokens as they are, to drop the unfit ones once they are distinct.
Analyzers reduce each batch in the graph, and have no hook before that, so their functions are wrapped. The ops that
feed analyzers are not saved. One change is: a key that a file of statistics cannot hold is looked up in base64.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_transform import analyzers, tf_utils

from tfparcel._compat.tft_keys import escaped_keys


@contextlib.contextmanager
def changed() -> Iterator[None]:
    # Users may hold the public functions under any name, so those are changed inside their decorator.
    places: list[tuple[Any, str, Callable[..., Any]]] = [
        (tf_utils, "reduce_batch_minus_min_and_max", _extremes),
        (tf_utils, "reduce_batch_minus_min_and_max_per_key", _extremes),
        (tf_utils, "reduce_batch_count_l_moments", _l_moments),
        (tf_utils, "apply_per_key_vocabulary", _per_key),
        (analyzers, "_get_vocabulary_analyzer_inputs", _tokens),
        (_body_of(analyzers.sum), "cell_contents", _sum),
        (_body_of(analyzers.size), "cell_contents", _size),
        (_body_of(analyzers.histogram), "cell_contents", _histogram),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, wrapper in places:
            stock = getattr(owner, name)
            stack.callback(setattr, owner, name, stock)
            setattr(owner, name, functools.update_wrapper(functools.partial(wrapper, stock), stock))
        yield


def _per_key(stock: Any, path: tf.Tensor, key: Any, *arguments: Any, **options: Any) -> Any:
    return stock(path, _mapped(key, escaped_keys), *arguments, **options)


def _body_of(decorated: Any) -> Any:
    return decorated.__closure__[decorated.__code__.co_freevars.index("fn")]


def _is_float(x: Any) -> bool:
    return bool(tf.is_tensor(x) and x.dtype.is_floating)


def _mapped(x: Any, function: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    if isinstance(x, tf.RaggedTensor):
        return x.with_flat_values(function(x.flat_values))
    return x.with_values(function(x.values)) if isinstance(x, tf.SparseTensor) else function(x)


def _filled(x: Any, filling: float) -> Any:
    return _mapped(x, lambda values: tf.where(tf.math.is_nan(values), tf.constant(filling, x.dtype), values))


def _numbers_in(x: Any) -> tf.Tensor:
    values = tf.reshape(tf_utils.get_values(x), [-1])
    return tf.gather_nd(values, tf.where(~tf.math.is_nan(values)))


def _extremes(stock: Any, x: Any, *arguments: Any) -> tuple[tf.Tensor, ...]:
    if not _is_float(x):
        return tuple(stock(x, *arguments))
    return *stock(_filled(x, np.inf), *arguments)[:-1], stock(_filled(x, -np.inf), *arguments)[-1]


def _sum(stock: Any, x: Any, *arguments: Any, **options: Any) -> Any:
    return stock(_filled(x, 0) if _is_float(x) else x, *arguments, **options)


def _size(stock: Any, x: Any, reduce_instance_dims: bool = True, name: str | None = None) -> Any:
    if not _is_float(x):
        return stock(x, reduce_instance_dims, name)
    with tf.compat.v1.name_scope(name, "size"):
        ones = _mapped(x, lambda values: tf.cast(~tf.math.is_nan(values), tf.int64))
        return analyzers.sum(ones, reduce_instance_dims)


def _histogram(stock: Any, x: Any, *arguments: Any, **options: Any) -> Any:
    return stock(_numbers_in(x) if _is_float(x) else x, *arguments, **options)


def _l_moments(stock: Any, x: Any, reduce_instance_dims: bool) -> Any:
    if reduce_instance_dims:
        return stock(_numbers_in(x), True)
    if isinstance(x, tf.SparseTensor):
        kept = tf.sparse.retain(x, ~tf.math.is_nan(x.values))
        kept.set_shape(x.shape)
        return stock(kept, False)
    if isinstance(x, tf.RaggedTensor):
        return stock(x, False)  # which refuses it

    def with_gaps() -> Any:
        places = tf.where(~tf.math.is_nan(x))
        return stock(tf.SparseTensor(places, tf.gather_nd(x, places), tf.shape(x, tf.int64)), False)

    return tf.cond(tf.reduce_any(tf.math.is_nan(x)), with_gaps, lambda: stock(x, False))


def _tokens(stock: Any, vocab_ordering_type: int, x: Any, weights: Any, **options: Any) -> list[tf.Tensor]:
    if vocab_ordering_type == analyzers._VocabOrderingType.FREQUENCY:
        return [tf_utils.get_values(x)]
    weights = _filled(weights, 0) if _is_float(weights) else weights
    return list(stock(vocab_ordering_type=vocab_ordering_type, x=x, weights=weights, **options))
