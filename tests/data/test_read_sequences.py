"""Holds `read_files(sequence_features=...)` equal to `tf.io.parse_sequence_example`."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfparcel as tp
from corpus import assert_same, plain
from parcelio import examples
from tfrecord.schemas import Fixed, Ragged, Schema, Sequence
from tfrecord.wire import delimited

ROUNDS = int(os.environ.get("TFPARCEL_DIFFERENTIAL_ROUNDS", "8"))
ID = {"id": Fixed([], tf.int64)}
STEPS = {"steps": Ragged(tf.int64), "item": Sequence([], tf.int64)}


def record(number, **lists):
    message = tf.train.SequenceExample(context={"feature": {"id": tf.train.Feature(int64_list={"value": [number]})}})
    for key, steps in lists.items():
        feature_list = message.feature_lists.feature_list[key]
        for step in steps:
            feature_list.feature.add().int64_list.value.extend(step)
    return message.SerializeToString()


def lists_of(number):
    steps = [[number] * (2 * step) for step in range(number % 4)]
    return {
        "steps": steps,
        "item": [[number]] * len(steps),
        "lengths": [[1, len(step) - 1][: len(step)] for step in steps],
    }


def visits(count):
    return [record(number, **lists_of(number)) for number in range(count)]


def save(path, records):
    data = examples.frame(pa.array(records, pa.binary())).to_pybytes()
    compress = {".gz": gzip.compress, ".zst": lambda data: pa.compress(data, "zstd")}.get(path.suffix, bytes)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(compress(data))
    return path


def stock(records, features, lists, size, **options):
    batches = tf.data.Dataset.from_tensor_slices(records).batch(size, **options)
    return batches.map(
        tf.autograph.experimental.do_not_convert(lambda data: tf.io.parse_sequence_example(data, features, lists))
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_batches_and_lost_batches_are_tensorflows(seed, tmp_path):
    rng = random.Random(seed)
    schema = Schema(rng, True)
    records = [schema.record(rng.choice([0, 0, 0.05]), one_run=True) for _ in range(200)]
    path = save(tmp_path / rng.choice(["a.tfrecord", "a.tfrecord.gz"]), records)
    (features, lists), size, whole = schema.features, rng.choice([1, 3, 7]), seed % 2 == 0
    ours = tp.read_files(path, features, size, sequence_features=lists, drop_remainder=whole)
    expected = stock(records, features, lists, size, drop_remainder=whole)
    if not whole:  # TensorFlow does not know the rows of a sparse or ragged batch.
        assert ours.element_spec == expected.element_spec
    found = list(ours.ignore_errors())
    assert len(found) > 20 // size
    assert components(found) == components(list(expected.ignore_errors()))


def components(batches):
    return plain(tf.nest.flatten(batches, expand_composites=True))


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.zst", "a.parquet"])
def test_every_kind_of_feature_in_either_reader(name, tmp_path):
    records, path = visits(11), tmp_path / name
    if name.endswith("parquet"):
        rows = [{"id": number, **lists_of(number), "item": [number] * (number % 4)} for number in range(11)]
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        save(path, records)
    context = {"ids": Ragged(tf.int64, "id")}
    for features, lists in [
        (ID, STEPS),
        (None, {"steps": tf.io.VarLenFeature(tf.int64), "item": Sequence([1], tf.int64, allow_missing=True)}),
        (context, {"nested": Ragged(tf.int64, "steps", [Ragged.RowLengths("lengths")], tf.int64)}),
        (ID, {"pairs": Ragged(tf.int64, "steps", [Ragged.UniformRowLength(2)])}),
        (ID, {}),
    ]:
        ours, expected = tp.read_files(path, features, 4, sequence_features=lists), stock(records, features, lists, 4)
        assert ours.element_spec == expected.element_spec
        assert_same(list(ours), list(expected))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.zst", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize("items", [[[5], [], None], [None, None, None], [[], [], []]])
def test_a_dense_feature_list_may_be_empty_but_is_missing_only_with_allow_missing(name, items, tmp_path):
    path, rows = tmp_path / name, [{"id": 0} | ({} if item is None else {"item": item}) for item in items]
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif name.endswith("jsonl"):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        save(path, [record(0) if item is None else record(0, item=[[one] for one in item]) for item in items])

    def lengths(**options):
        batches = tp.read_files(path, ID, sequence_features={"item": Sequence([], tf.int64, **options)})
        return batches.get_single_element()[2]["item"].numpy().tolist()

    if None in items:
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="no column 'item'|'item'.*missing"):
            lengths()
    else:
        assert lengths() == [0, 0, 0]
    if items[0] is not None or "tfrecord" in name:  # Elsewhere, a column that no file has is taken for a misspelling.
        assert lengths(allow_missing=True) == [len(item or ()) for item in items]


@pytest.mark.parametrize(
    "feature",
    [
        delimited(3, delimited(1, b"\1\2") + delimited(1, b"\3")),
        delimited(3, delimited(1, b"\1") + b"\x08\2" + delimited(1, b"\3")),
        delimited(3, b"\x08\1" + delimited(1, b"\2\3")),
        delimited(3, delimited(1, b"\1")) + delimited(3, delimited(1, b"\2\3")),
    ],
)
def test_a_list_in_several_runs_is_read_whole(feature, tmp_path):
    assert tf.train.Feature.FromString(feature).int64_list.value == [1, 2, 3]
    values = [(1, b"a", feature), (2, b"b", 2 * delimited(1, feature))]
    data = b"".join(delimited(at, delimited(1, delimited(1, key) + delimited(2, value))) for at, key, value in values)
    path, features = save(tmp_path / "a.tfrecord", [data]), {"a": Ragged(tf.int64)}
    assert tp.read_files(path, features).get_single_element()["a"].to_list() == [[1, 2, 3]]
    context, lists, _ = tp.read_files(path, features, sequence_features={"b": Ragged(tf.int64)}).get_single_element()
    assert (context["a"].to_list(), lists["b"].to_list()) == ([[1, 2, 3]], [[[1, 2, 3]] * 2])


def ids_of(batches):
    found = []
    for context, lists, lengths in batches:
        ids = context["id"].numpy().tolist()
        assert lists["steps"].to_list() == [lists_of(number)["steps"] for number in ids]
        assert lengths["item"].numpy().tolist() == [number % 4 for number in ids]
        found += ids
    return found


def test_shuffled_shards_resume_from_a_checkpoint(tmp_path):
    path = save(tmp_path / "a.tfrecord", visits(1000))
    seen = []
    for index in range(2):
        options = {"shuffle": True, "seed": 1, "shuffle_window": 200, "num_shards": 2, "shard_index": index}
        first, second = (iter(tp.read_files(path, ID, 64, sequence_features=STEPS, **options)) for _ in range(2))
        begun = ids_of([next(first), next(first)])
        tf.train.Checkpoint(iterator=second).read(tf.train.Checkpoint(iterator=first).write(tmp_path / "saved"))
        rest = ids_of(first)
        assert ids_of(second) == rest != sorted(rest)
        seen += begun + rest
    assert sorted(seen) == list(range(1000))


def test_it_needs_no_python(tmp_path):
    dataset = tp.read_files(save(tmp_path / "a.tfrecord", visits(5)), ID, sequence_features=STEPS)
    nodes = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy()).node
    assert [node.op for node in nodes if "Dataset" in node.op] == ["Parcel>TfRecordsDataset"]


def test_a_bad_record_is_named_and_costs_its_batch(tmp_path):
    records = visits(9)
    records[4] = record(4, item=[[1], [2, 3]])
    dataset = tp.read_files(save(tmp_path / "a.tfrecord", records), ID, 3, sequence_features=STEPS)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\.tfrecord, record .*key 'item'.* found 2 in step 1"):
        list(dataset)
    with pytest.warns(UserWarning, match="lost 3 rows"):
        assert ids_of(dataset.ignore_errors()) == [0, 1, 2, 6, 7, 8]


@pytest.mark.filterwarnings("ignore:this pass of read_files")
def test_a_feature_list_that_first_appears_late(tmp_path):
    path = save(tmp_path / "a.tfrecord", [*map(record, range(2000)), record(0, steps=[[1, 2], [3]])])
    steps = {"steps": Ragged(tf.int64)}
    _, lists, _ = tp.read_files(path, None, 4096, sequence_features=steps).get_single_element()
    assert lists["steps"][-2:].to_list() == [[], [[1, 2], [3]]]
    early = save(tmp_path / "b.tfrecord", [record(0, steps=[[1, 2], [3]])])
    for each in (path, early):
        with pytest.raises(tf.errors.InvalidArgumentError, match="'steps'.* is a feature list.* `sequence_features`"):
            list(tp.read_files(each, steps))
    assert sum(len(batch["id"]) for batch in tp.read_files(path, ID)) == 2001


def test_keys_in_the_wrong_half_or_in_no_record_get_a_note(tmp_path):
    path = save(tmp_path / "a.tfrecord", visits(5))
    for features, lists, note in [
        ({"steps": Ragged(tf.int64)}, {}, "'steps' is a feature list"),
        ({}, {"id": Ragged(tf.int64)}, "'id' is in the context"),
        (ID, {"absent": Ragged(tf.int64)}, "has no column 'absent'"),
    ]:
        with pytest.warns(UserWarning, match=note):
            tp.read_files(path, features, sequence_features=lists)


def test_columns_partition_keys_and_other_dtypes(tmp_path):
    save(tmp_path / "day=7" / "a.tfrecord", visits(3))
    features = ID | {"day": Fixed([], tf.int64)}
    context, lists, lengths = tp.read_files(
        tmp_path, features, sequence_features=STEPS, columns=["day", "item"]
    ).get_single_element()
    assert (list(context), list(lists), context["day"].numpy().tolist()) == (["day"], ["item"], [7, 7, 7])
    _, lists, lengths = tp.read_files(tmp_path, sequence_features={"item": Sequence([], tf.int16)}).get_single_element()
    assert_same(
        (lists["item"], lengths["item"]), (tf.constant([[0, 0], [1, 0], [2, 2]], tf.int16), tf.range(3, dtype=tf.int64))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sequence_features": {}}, "at least one feature"),
        ({"sequence_features": ["steps"]}, "must be dicts"),
        ({"sequence_features": ID}, "Unsupported FixedLenFeature"),
        ({"sequence_features": {"item": Sequence([], tf.int64, default_value=1)}}, "padded with zeros"),
        ({"sequence_features": STEPS, "columns": ["id"]}, "no feature 'id'"),
    ],
)
def test_wrong_calls(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tp.read_files(save(tmp_path / "a.tfrecord", visits(1)), **arguments)
