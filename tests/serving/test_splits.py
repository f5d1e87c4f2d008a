"""The dtype of row splits is no reason to refuse a call."""

from pathlib import Path

import keras
import pytest
import tensorflow as tf

import tfparcel as tp
from corpus import BATCHES, assert_same
from tfparcel import serving
from tfparcel.keras import TransformLayer, inputs_for
from tfparcel.specs import layout_of
from tfparcel.specs.splits import with_int64_splits

TRANSFORMS = Path(__file__).parents[1] / "transform" / "golden"
WORDS, IDS = [["b", "a"], ["c"]], [[1, 0], [-1]]


@pytest.fixture(scope="module")
def transform():
    loaded = tp.load_transform(TRANSFORMS / "int32_splits")
    assert loaded.input_spec["words"].row_splits_dtype == tf.int32
    return loaded


def batches():
    words = tf.ragged.constant(WORDS)
    return [{"words": one} for one in (words, words.with_row_splits_dtype(tf.int32), tf.strings.split(["b a", "c"]))]


def test_a_transform_and_its_layer(transform):
    inputs = inputs_for(transform.input_spec)
    model = keras.Model(inputs, TransformLayer(transform)(inputs))
    for call in (transform, tf.function(transform), model):
        assert [call(batch)["ids"].to_list() for batch in batches()] == [IDS] * 3


def test_narrow_splits_where_wide_ones_are_expected(raw):
    transform = tp.load_transform(TRANSFORMS / "rich")
    assert_same(transform({"words": raw["words"].with_row_splits_dtype(tf.int32)}), transform({"words": raw["words"]}))


def test_a_transform_in_a_stock_saved_model(transform, tmp_path):
    tf.saved_model.save(transform, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert [loaded(batch)["ids"].to_list() for batch in batches()] == [IDS] * 3


@pytest.mark.parametrize("widen", [False, True])
def test_an_export(transform, tmp_path, widen):
    tp.export(transform, tmp_path, with_int64_splits(transform.input_spec) if widen else transform.input_spec)
    model = tp.load(tmp_path)
    for batch in batches():
        assert model(batch)["ids"].to_list() == IDS
        for name in ("serving_default", "serving_rows"):
            request = serving.to_request(batch, model.input_spec, signature=name)
            assert model.signatures[name](**request)["ids.values"].numpy().tolist() == [1, 0, -1]
    example = tf.train.Example(features={"feature": {"text": tf.train.Feature(bytes_list={"value": [b"b"]})}})
    assert model.signatures["serving_examples"](examples=tf.constant([example.SerializeToString()]))["ids.values"] == 1


def test_splits_inside_other_values():
    narrow = {"deep": BATCHES["ragged_int32_splits"]()}
    narrow["parts"] = tf.experimental.StructuredTensor.from_pyval([[{"x": 1}], []]).with_shape_dtype(tf.int32)
    wide = {"deep": narrow["deep"].with_row_splits_dtype(tf.int64), "parts": narrow["parts"].with_shape_dtype(tf.int64)}
    layout = layout_of(tp.batch_spec_of(narrow))
    assert_same(layout.rebuild(layout.flatten_argument(wide)), narrow)


def test_a_split_that_does_not_fit_is_refused(transform):
    batch = {"words": tf.RaggedTensor.from_row_splits(["a"], [0, 2**32 + 1], validate=False)}
    for call in (transform, tf.function(transform), lambda one: serving.to_request(one, transform.input_spec)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit int32"):
            call(batch)
