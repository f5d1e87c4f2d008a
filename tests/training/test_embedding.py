import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfparcel as tp
from tfparcel.keras import Embedding, TransformLayer, inputs_for
from tfparcel.transform import loading

LISTS = [[1, 2, 2], [], [0, -1], [6]]
FORMS = {
    "dense": lambda lists: lists.to_tensor(-1),
    "ragged": lambda lists: lists,
    "int32 splits": lambda lists: lists.with_row_splits_dtype(tf.int32),
    "sparse": lambda lists: lists.to_sparse(),
}
DIVISORS = {"sum": lambda count: 1, "mean": lambda count: count, "sqrtn": np.sqrt}


@pytest.mark.parametrize(
    ("name", "rows"),
    {"stable": 7, "buckets": 9, "stock": 5, "bare": 3, "reserved": 4, "far": 10, "numbers": 7, "letters": 7}.items(),
)
def test_the_size_comes_from_the_vocabulary(monday, name, rows):
    assert Embedding(monday, name, 2).embeddings.shape == (rows, 2)


def test_a_directory_will_do_and_rows_were_padded_in_the_job(shop, monday):
    (rows,) = tp.read_dataset(shop / "data", columns=["letters"])
    letters = monday.vocabulary_by_name("letters")
    assert [b"".join(letters[id_] for id_ in ids) for ids in rows["letters"][2:]] == [b"ea", b"am", b"am", b"gg"]
    assert Embedding(shop, "letters", 3)(rows["letters"]).shape == (6, 2, 3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("combiner", DIVISORS)
@pytest.mark.parametrize("mask_zero", [False, True])
def test_combiners(monday, form, combiner, mask_zero):
    layer = Embedding(monday, "stable", 2, combiner=combiner, mask_zero=mask_zero)
    table, ids = layer.embeddings.numpy(), FORMS[form](tf.ragged.constant(LISTS))
    kept = [[id_ for id_ in one if id_ >= mask_zero] for one in LISTS]
    expected = [table[one].sum(0) / DIVISORS[combiner](max(len(one), 1)) for one in kept]
    with tf.GradientTape() as tape:
        found = layer(ids)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    gradient = tape.gradient(found, layer.embeddings.value)
    assert isinstance(gradient, tf.IndexedSlices)
    assert set(np.flatnonzero(tf.convert_to_tensor(gradient)[:, 0])) == {id_ for one in kept for id_ in one}


@pytest.mark.parametrize("form", FORMS)
def test_lists_of_lists(monday, form):
    layer = Embedding(monday, "stable", 1, combiner="sum")
    layer.set_weights([np.arange(7.0)[:, None]])
    found = layer(FORMS[form](tf.ragged.constant([[[1, 2], [3]], [[], [4, 5, 6]]])))
    assert tf.squeeze(found, 2).numpy().tolist() == [[3, 3], [0, 15]]


@pytest.mark.parametrize("form", ["ragged", "sparse"])
@pytest.mark.parametrize("combiner", [None, "mean"])
def test_lists_in_a_functional_model(monday, form, combiner):
    ids = FORMS[form](tf.ragged.constant(LISTS, tf.int64))
    inputs = keras.Input((None,), dtype="int64", **{form: True})
    layer = Embedding(monday, "stable", 1, combiner=combiner, mask_zero=True)
    layer.set_weights([np.arange(10.0, 17.0)[:, None]])
    model = keras.Model(inputs, layer(inputs))
    assert (model.output.ragged, layer.supports_jit) == (not combiner, False)
    if combiner:
        np.testing.assert_allclose(tf.function(model)(ids), [[35 / 3], [0], [0], [16]])
    else:
        assert tf.function(model)(ids).to_list() == [[[11], [12], [12]], [], [[10], [0]], [[16]]]


@pytest.mark.parametrize("combiner", [None, "sqrtn"])
def test_dense_ids_compile(monday, combiner):
    layer = Embedding(monday, "stable", 2, combiner=combiner)
    model = keras.Sequential([keras.Input((2,), dtype="int64"), layer, keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile("sgd", "mse", jit_compile=True)
    ids, before = np.array([[1, -1], [2, 6]]), layer.embeddings.numpy()
    model.train_on_batch(ids, np.ones(2))
    assert model.jit_compile
    assert np.flatnonzero((layer.embeddings.numpy() != before).any(1)).tolist() == [1, 2, 6]
    assert np.isnan(tf.function(layer, jit_compile=True)(tf.constant([[7]]))).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="7 is not in"):
        layer(tf.constant([[7]]))


def test_the_mask_reaches_the_next_layer(monday):
    layer = Embedding(monday, "reserved", 2, mask_zero=True)
    model = keras.Sequential([keras.Input((3,)), layer, keras.layers.GlobalAveragePooling1D()])
    np.testing.assert_allclose(model(np.array([[2, 0, -1]]))[0], layer.embeddings[2])


def test_mixed_precision_rounds_rows_and_never_ids(with_tokens):
    layer = Embedding(with_tokens(bare=range(300)), "bare", 2, dtype="mixed_bfloat16")
    assert (layer(tf.constant([259.0])) == tf.cast(layer.embeddings.value[259], tf.bfloat16)).numpy().all()
    with pytest.raises(ValueError, match="as integers, not as bfloat16"):
        layer(tf.constant([259.0], tf.bfloat16))


def test_exports(monday, tmp_path):
    spec = {"item": monday.input_spec["item"]}
    inputs = inputs_for(spec)
    model = keras.Model(inputs, Embedding(monday, "stable", 2)(TransformLayer(monday)(inputs)["stable"]))
    request = {"item": tf.constant(["jam", "new"])}
    tp.export(model, tmp_path / "ours", spec)
    model.export(tmp_path / "theirs", verbose=False)
    expected = model.get_weights()[0][[1, 6]]
    np.testing.assert_array_equal(tp.load(tmp_path / "ours")(request), expected)
    theirs = tf.saved_model.load(tmp_path / "theirs")
    np.testing.assert_array_equal(theirs.serve(request), expected)


@pytest.mark.parametrize("name", ["stable", "stock"])
def test_an_export_refuses_a_transform_of_other_ids(monday, tuesday, tmp_path, name):
    spec, layer = {"item": monday.input_spec["item"]}, Embedding(monday, name, 2)
    rows = tf.function(layer.call, input_signature=[tf.TensorSpec([None], tf.int64)])
    rows([0])  # so that the export does not run the layer's code
    with pytest.raises(ValueError, match=f"other ids of the vocabulary '{name}' than those of .*load_weights"):
        tp.export(lambda raw: rows(tuesday(raw)[name]), tmp_path / "model", spec)
    assert not (tmp_path / "model").exists()


def test_an_export_takes_another_transform_of_the_same_ids(monday, tuesday, tmp_path):
    layer, unused = Embedding(monday, "numbers", 2), Embedding(monday, "stable", 2)
    tp.export(lambda raw: layer(tuesday(raw)["numbers"]), tmp_path, {"number": monday.input_spec["number"]})
    np.testing.assert_array_equal(tp.load(tmp_path)({"number": [8]}), layer.embeddings[1:2])
    with pytest.raises(ValueError, match="other ids"):
        tp.export(lambda raw: unused(tuesday(raw)["numbers"]), tmp_path, {"number": monday.input_spec["number"]})


def saved_and_loaded(model, spec, path, way):
    if way == "keras":
        model.export(path, input_signature=[spec], verbose=False)
        return tf.saved_model.load(path), lambda loaded, batch: loaded.serve(batch)
    tp.export(model, path, spec)
    if way == "tfparcel":
        return tp.load(path), lambda loaded, batch: loaded(batch)
    return tf.saved_model.load(path), lambda loaded, batch: next(iter(loaded.serve(**batch).values()))


@pytest.mark.parametrize("way", ["tfparcel", "stock loader", "keras"])
def test_an_export_compares_a_table_inside_a_loaded_model(monday, tuesday, tmp_path, way):
    spec, inputs = {"item": monday.input_spec["item"]}, {"ids": keras.Input((), dtype="int64", name="ids")}
    model = keras.Model(inputs, Embedding(monday, "stable", 2, layer_name="items")(inputs["ids"]))
    loaded, call = saved_and_loaded(model, {"ids": tf.TensorSpec([None], tf.int64)}, tmp_path / "table", way)
    with pytest.raises(ValueError, match="the Embedding 'items' are for other ids of the vocabulary 'stable'"):
        tp.export(lambda raw: call(loaded, {"ids": tuesday(raw)["stable"]}), tmp_path / "both", spec)
    tp.export(lambda raw: call(loaded, {"ids": monday(raw)["stable"]}), tmp_path / "both", spec)
    np.testing.assert_array_equal(tp.load(tmp_path / "both")({"item": ["jam"]}), model.get_weights()[0][1:2])


@pytest.mark.parametrize("way", ["tfparcel", "stock loader", "keras"])
def test_an_export_compares_a_transform_inside_a_loaded_model(monday, with_tokens, tmp_path, monkeypatch, way):
    spec, other = {"item": monday.input_spec["item"]}, with_tokens(stable=["jam", "tea"])
    inputs = inputs_for(spec)
    model = keras.Model(inputs, TransformLayer(other)(inputs)["stable"])
    loaded, call = saved_and_loaded(model, spec, tmp_path / "transform", way)
    wrong, right = Embedding(monday, "stable", 2), Embedding(other, "stable", 2)
    monkeypatch.setattr(loading, "_LOADED", weakref.WeakSet())  # as in another process
    with pytest.raises(ValueError, match="other ids of the vocabulary 'stable' than those of a transform inside"):
        tp.export(lambda raw: wrong(call(loaded, raw)), tmp_path / "both", spec)
    tp.export(lambda raw: right(call(loaded, raw)), tmp_path / "both", spec)
    np.testing.assert_array_equal(tp.load(tmp_path / "both")({"item": ["tea"]}), right.embeddings[1:2])


def test_a_model_with_it_is_a_stock_saved_model(monday, tmp_path):
    module = tf.Module()
    module.layer = Embedding(monday, "stable", 2)
    module.rows = tf.function(module.layer.call, input_signature=[tf.TensorSpec([None], tf.int64)])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    np.testing.assert_array_equal(loaded.rows([1]), module.layer.embeddings[1:2])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("absent", 2), {}, "has no vocabulary 'absent'"),
        (("stable", 0), {}, "output_dim"),
        (("stable", 2), {"combiner": "max"}, "combiner"),
        (("twice", 2), {}, "does not show which ids"),
    ],
)
def test_bad_arguments(monday, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        Embedding(monday, *arguments, **options)
