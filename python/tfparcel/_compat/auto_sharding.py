"""A look at each dataset that tf.distribute is about to shard among workers.

No public hook lies in between. Nor can an op tell: tf.distribute adds the same `shard` that a user may add on purpose.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import input_ops


@functools.cache
def before_auto_sharding(check: Callable[[tf.data.Dataset, int], None]) -> None:
    """From now on, `check` is given such a dataset and the number of workers. Asking again changes nothing."""
    stock = input_ops.auto_shard_dataset

    @functools.wraps(stock)
    def auto_shard_dataset(dataset: Any, num_shards: int, *others: Any, **named: Any) -> Any:
        if isinstance(dataset, tf.data.Dataset):
            check(dataset, num_shards)
        return stock(dataset, num_shards, *others, **named)

    input_ops.auto_shard_dataset = auto_shard_dataset
