"""The preprocessing of a shop's orders."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

import tfparcel as tp

FEATURES = {
    **{name: tf.io.FixedLenFeature([], tf.string) for name in ("user", "country", "query")},
    "price": tf.io.FixedLenFeature([], tf.float32),
    "rating": tf.io.FixedLenFeature([], tf.float32, 0),
    "seen": tf.io.RaggedFeature(tf.string),
}


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
    return {
        "user": tp.stable_ids(inputs["user"], "users", capacity=600_000),
        "seen": tp.pad(tp.stable_ids(inputs["seen"], "items", capacity=30_000), 8, keep="last", value=-1),
        "country": tft.compute_and_apply_vocabulary(inputs["country"]),
        "query": tft.compute_and_apply_vocabulary(tf.strings.split(inputs["query"]), top_k=20_000),
        "price": tft.bucketize(inputs["price"], 10),
        "rating": tft.scale_to_z_score(inputs["rating"]),
    }
