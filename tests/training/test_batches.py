import itertools
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import parcelio
import tfparcel as tp
from corpus import assert_same
from tfparcel._compat.tf_data import has_global_seed

GOLDEN = Path(__file__).parent / "golden"
N = {"n": tf.io.FixedLenFeature([], tf.int64)}
ORDERS = {"in order": {}, "shuffled": {"shuffle": True, "seed": 3, "shuffle_window": 4000}}
orders = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)


def numbers(batches):
    return [batch["n"].numpy().tolist() for batch in batches]


def flat(batches):
    return list(itertools.chain(*batches))


def restored(iterator, dataset, tmp_path):
    path = tf.train.Checkpoint(iterator=iterator).write(tmp_path / "checkpoint")
    tf.train.Checkpoint(iterator=(again := iter(dataset))).read(path).assert_consumed()
    return again


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """20,000 rows in a few files."""
    path = tmp_path_factory.mktemp("rows")
    for day in range(4):
        parcelio.write(pa.table({"n": np.arange(5000) + 5000 * day}), path, partition=f"day={day}")
    return path


@orders
@pytest.mark.parametrize("share", [{}, {"num_shards": 3, "shard_index": 1, "drop_remainder": True}], ids=str)
def test_start_goes_on_with_the_series_of_epochs(rows, order, share):
    whole = tp.read_dataset(rows, 900, **order, **share)
    steps, series = len(whole), numbers(whole.repeat(4))
    for start in (1, steps // 2, steps - 1, steps, 2 * steps + 5):
        found = numbers(tp.read_dataset(rows, 900, start=start, **order, **share).repeat(2))
        assert found == series[start : (start // steps + 2) * steps]


def test_start_lasts_until_a_pass_has_ended(rows):
    dataset, whole = tp.read_dataset(rows, 100, start=tf.constant(7)), numbers(tp.read_dataset(rows, 100))
    assert numbers(dataset.take(1)) == whole[7:8]
    assert [numbers(dataset), numbers(dataset)] == [whole[7:], whole]


@orders
def test_start_reads_no_earlier_window(tmp_path, order):
    noise = np.random.default_rng(0).integers(0, 2**62, 1000)
    for day in range(20):
        parcelio.write(pa.table({"n": np.arange(1000) + 1000 * day, "noise": noise}), tmp_path, partition=f"day={day}")
    series = numbers(tp.read_dataset(tmp_path, 500, **order))
    with open(tp.dataset_info(tmp_path).shards[series[0][0] // 1000].path, "r+b") as file:
        file.seek(4000)
        file.write(b"damage")
    assert numbers(tp.read_dataset(tmp_path, 500, start=9, **order)) == series[9:]
    with pytest.raises(tf.errors.DataLossError):
        numbers(tp.read_dataset(tmp_path, 500, start=1, **order))


def test_start_after_windows_that_memory_cut(tmp_path):
    """Small numbers take a bit in a file and eight bytes in memory."""
    zeros = pa.FixedSizeListArray.from_arrays(np.zeros(1000 * 1024, np.int64), 1024)
    parcelio.write(pa.table({"n": np.arange(1000), "zeros": zeros}), tmp_path)
    options = {"batch_size": 1000, "shuffle": True, "seed": 1, "shuffle_window": 35_000}
    data = lambda **more: tp.read_dataset([tmp_path] * 70, **options, **more)  # noqa: E731 - two windows of 287 MB
    series = numbers(data())
    assert np.bincount(flat(series)).tolist() == [70] * 1000
    assert numbers(data(start=60)) == series[60:]
    iterator = iter(data(start=10))
    next(iterator)
    assert numbers(restored(iterator, data(), tmp_path / "state")) == series[11:]


@orders
@pytest.mark.parametrize("taken", [0, 2])
@pytest.mark.parametrize("start_again", [0, 25])
def test_a_checkpoint_comes_before_start(rows, tmp_path, order, taken, start_again):
    series = numbers(tp.read_dataset(rows, 1000, **order).repeat(3))
    iterator = iter(tp.read_dataset(rows, 1000, start=25, **order).repeat(2))
    assert numbers(itertools.islice(iterator, taken)) == series[25 : 25 + taken]
    again = tp.read_dataset(rows, 1000, start=start_again, **order).repeat(2)
    assert numbers(restored(iterator, again, tmp_path)) == series[25 + taken :]


def test_a_restarted_fit_ends_where_an_unbroken_one_does(rows, tmp_path):
    def fit(model, steps):
        data = tp.read_dataset(rows, 3000, start=int(model.optimizer.iterations), **ORDERS["shuffled"]).repeat()
        pairs = data.map(lambda batch: (tf.cast(batch["n"][:, None], tf.float32) / 20_000, batch["n"] % 2))
        model.fit(pairs, steps_per_epoch=steps, shuffle=False, verbose=0)
        return model

    def made():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
        model.compile("sgd", "mse")
        model.optimizer.build(model.trainable_variables)
        return model

    fit(made(), 9).save_weights(tmp_path / "model.weights.h5")
    restarted = made()
    restarted.load_weights(tmp_path / "model.weights.h5")
    assert all(map(np.array_equal, fit(restarted, 8).get_weights(), fit(made(), 17).get_weights()))


def test_a_start_that_cannot_be_kept_is_refused(rows):
    for start in (-1, 0.5, "3"):
        with pytest.raises(ValueError, match="start must be a whole number"):
            tp.read_dataset(rows, start=start)
    with pytest.raises(tf.errors.InvalidArgumentError, match="may be in epoch 100000000 at most"):
        tp.read_dataset(rows, start=2**60, shuffle=True, seed=1)
    with tf.Graph().as_default():
        with pytest.raises(ValueError, match="both need one seed"):
            tp.read_dataset(rows, start=1, shuffle=True)
        tf.random.set_seed(0)
        assert has_global_seed()


def assert_equal_steps(shares, total, batch_size):
    found = list(map(numbers, shares))
    steps = total // len(shares) // batch_size
    assert [len(one) for one in found] == [len(share) for share in shares] == [steps] * len(shares)
    assert len(set(flat(flat(found)))) == steps * len(shares) * batch_size


@orders
@pytest.mark.parametrize(("total", "count", "batch_size"), [(1023, 2, 256), (1025, 3, 57), (3, 4, 1), (1024, 2, 256)])
def test_the_shares_of_a_dataset_take_equal_steps(tmp_path, order, total, count, batch_size):
    parcelio.write(pa.table({"n": np.arange(total)}), tmp_path)
    options = {"num_shards": count, "drop_remainder": True, **order}
    shares = [tp.read_dataset(tmp_path, batch_size, shard_index=index, **options) for index in range(count)]
    assert_equal_steps(shares, total, batch_size)


@pytest.fixture(scope="module", params=["parquet", "arrow"])
def unlike_files(request, tmp_path_factory):
    """2,399 rows. The file with few of them has most of the bytes."""
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    write = pq.write_table if request.param == "parquet" else pyarrow.feather.write_feather
    for name, ids, size in (("a", range(2000), 1), ("b", range(2000, 2399), 1500)):
        table = pa.table({"n": ids, "text": [random.bytes(size) for _ in ids]})
        write(table, folder / f"{name}.{request.param}")
    return folder


@orders
@pytest.mark.parametrize(("count", "batch_size"), [(2, 200), (2, 109), (5, 60)])
def test_the_shares_of_counted_files_take_equal_steps(unlike_files, order, count, batch_size):
    options = {"num_shards": count, "drop_remainder": True, **order}
    shares = [tp.read_files(unlike_files, N, batch_size, shard_index=index, **options) for index in range(count)]
    assert_equal_steps(shares, 2399, batch_size)


@pytest.mark.parametrize("read", [tp.read_dataset, tp.read_files])
def test_equal_steps_outlast_a_checkpoint(tmp_path, read):
    parcelio.write(pa.table({"n": np.arange(1023)}), tmp_path / "rows")
    dataset = read(tmp_path / "rows", batch_size=128, num_shards=2, shard_index=1, drop_remainder=True)
    iterator = iter(dataset)
    next(iterator)
    assert len(numbers(restored(iterator, dataset, tmp_path))) == 2


@pytest.mark.parametrize("name", ["in_order", "shuffled"])
def test_a_released_checkpoint_finishes_its_epoch_in_the_share_that_it_had(tmp_path, name):
    def read():
        options = {"shuffle": True, "seed": 1} if name == "shuffled" else {}
        return tp.read_files(GOLDEN / "files", N, 10, num_shards=2, drop_remainder=True, **options).repeat(2)

    iterator, rest = iter(read()), np.load(GOLDEN / f"checkpoints/{name}.npy").tolist()
    tf.train.Checkpoint(iterator=iterator).read(str(GOLDEN / f"checkpoints/{name}")).assert_consumed()
    found = numbers([next(iterator)]) + numbers(restored(iterator, read(), tmp_path))
    assert found[: len(rest)] == rest
    assert len(found) == len(rest) + 11


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_released_checkpoint_of_shuffled_files_goes_on_with_the_rows_that_were_left(suffix):
    folder = GOLDEN / f"shuffled_{suffix}"
    iterator = iter(tp.read_files(folder / "files", N, 10, shuffle=True, seed=1, shuffle_window=50).repeat(2))
    tf.train.Checkpoint(iterator=iterator).read(str(folder / "checkpoint")).assert_consumed()
    found, rest = numbers(iterator), np.load(folder / "rest.npy").tolist()
    assert found[: len(rest)] == rest
    assert sorted(flat(found[len(rest) :])) == list(range(300))


@pytest.mark.parametrize("name", ["in_order", "shuffled"])
def test_a_released_checkpoint_counts_the_blocks_that_long_lists_had(name):
    def read():
        features = N | {"ids": tf.io.RaggedFeature(tf.int64)}
        options = {"shuffle": True, "seed": 1, "shuffle_window": 3000} if name == "shuffled" else {}
        return tp.read_files(GOLDEN / "long_lists/rows.parquet", features, 100, **options)

    iterator, rest = iter(read()), np.load(GOLDEN / f"long_lists/{name}.npy").tolist()
    tf.train.Checkpoint(iterator=iterator).read(str(GOLDEN / f"long_lists/{name}")).assert_consumed()
    assert flat(numbers(iterator)) == rest


@orders
@pytest.mark.parametrize(("count", "batch_size"), [(1, 500), (3, 7)])
def test_the_cardinality_of_files_comes_from_their_footers(unlike_files, order, count, batch_size):
    for index in range(count):
        dataset = tp.read_files(unlike_files, N, batch_size, num_shards=count, shard_index=index, **order)
        assert dataset.cardinality() == dataset.reduce(0, lambda count, _: count + 1).numpy()


def test_text_files_do_not_count_their_rows(tmp_path):
    (tmp_path / "rows.csv").write_text("n\n1\n2\n")
    assert tp.read_files(tmp_path / "rows.csv", N).cardinality() == tf.data.UNKNOWN_CARDINALITY


@pytest.mark.parametrize("read", [tp.read_dataset, tp.read_files])
@pytest.mark.parametrize("count", [1, 2])
def test_automatic_sharding_leaves_a_share_whole(rows, read, count):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    found = []
    for index in range(2):
        share = read(rows, batch_size=1000, num_shards=count, shard_index=index % count).prefetch(1)
        found += flat(numbers(auto_shard_dataset(share, 2, index, 2)))
    assert sorted(found) == list(range(20_000))


RECORD_FEATURES = {
    "n": tf.io.FixedLenFeature([], tf.int64),
    "pair": tf.io.FixedLenFeature([2], tf.int64, [7, 7]),
    "scores": tf.io.VarLenFeature(tf.float32),
    "steps": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "ids": tf.io.RaggedFeature(tf.int64),
    "nested": tf.io.RaggedFeature(tf.int64, "ids", [tf.io.RaggedFeature.RowLengths("lengths")]),
    "weights": tf.io.SparseFeature("places", "scores", tf.float32, 9),
}


@pytest.mark.parametrize(("name", "count"), [("rows.tfrecord", 5), ("rows.tfrecord", 7), ("rows.parquet", 7)])
def test_single_records_are_what_parse_single_example_gives(tmp_path, name, count):
    features = dict(list(RECORD_FEATURES.items())[:count])  # The first five need no composing.
    lists = {"scores": [[0.5], [1.0, 2.0], []], "steps": [["a", "b"], [], ["c"]], "ids": [[4], [1, 8], []]}
    lists |= {"lengths": [[1], [0, 2], []], "places": [[4], [1, 8], []], "n": [0, 1, 2], "pair": [[1, 2]] * 3}
    pq.write_table(pa.table(lists), tmp_path / "rows.parquet")
    records = tp.io.serialize_examples({key: tf.ragged.constant(value) for key, value in lists.items()})
    with tf.io.TFRecordWriter(str(tmp_path / "rows.tfrecord")) as writer:
        for record in records.numpy():
            writer.write(record)
    stock = tf.data.Dataset.from_tensor_slices(records).map(lambda one: tf.io.parse_single_example(one, features))
    found = tp.read_files(tmp_path / name, features, batch_size=None)
    assert found.element_spec == stock.element_spec
    for ours, theirs in zip(found, stock, strict=True):
        assert_same(ours, theirs)


def test_single_records_without_features(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"user": {"age": 3}, "tags": ["a"]}\n{"user": {"age": 4}, "tags": []}\n')
    first, second = tp.read_files(tmp_path / "rows.jsonl", batch_size=None).as_numpy_iterator()
    assert (first["user"], first["tags"].tolist(), second["tags"].tolist()) == ({"age": 3}, [b"a"], [])


def test_a_single_sequence_example_is_its_context_and_its_lists(tmp_path):
    example = tf.train.SequenceExample()
    example.context.feature["n"].int64_list.value.append(3)
    for step in ([1, 2], [3]):
        example.feature_lists.feature_list["ids"].feature.add().int64_list.value.extend(step)
    with tf.io.TFRecordWriter(str(tmp_path / "rows.tfrecord")) as writer:
        writer.write(example.SerializeToString())
    lists = {"ids": tf.io.VarLenFeature(tf.int64)}
    (found,) = tp.read_files(tmp_path / "rows.tfrecord", N, None, sequence_features=lists)
    assert_same(found, tf.io.parse_single_sequence_example(example.SerializeToString(), N, lists))


@pytest.mark.parametrize("read", [tp.read_dataset, tp.read_files])
def test_a_policy_that_would_shard_a_share_again_is_refused(rows, read):
    from tensorflow.python.distribute import input_lib

    def distributed(count, workers, dataset=None):
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
        if dataset is None:
            dataset = read(rows, batch_size=1000, num_shards=count).with_options(options).prefetch(1)
        devices = input_lib.InputWorkers([("/device:CPU:0", ["/device:CPU:0"])])
        context = tf.distribute.InputContext(workers, 0, workers)  # as MultiWorkerMirroredStrategy gives it
        return input_lib.DistributedDataset(
            devices, tf.distribute.OneDeviceStrategy("/cpu:0"), dataset, input_context=context
        )

    with pytest.raises(ValueError, match="num_shards=2, and its auto_shard_policy, DATA, would shard it again"):
        distributed(count=2, workers=2)
    epochs = tf.data.Dataset.range(1).flat_map(lambda _: read(rows, batch_size=1000, num_shards=2)).prefetch(1)
    with pytest.raises(ValueError, match="num_shards=2, and its auto_shard_policy, AUTO, would shard it again"):
        distributed(count=2, workers=2, dataset=epochs)
    share, whole = (read(rows, batch_size=1000, num_shards=count).prefetch(1) for count in (2, 1))
    with pytest.raises(ValueError, match="num_shards=2, and its auto_shard_policy, AUTO, would shard it again"):
        distributed(count=2, workers=2, dataset=tf.data.Dataset.range(1).flat_map(lambda _: share))
    packed = tp.pack(1)  # a captured variant that is no dataset
    captured = tf.data.Dataset.range(1).flat_map(
        lambda _: tf.data.Dataset.from_tensors(packed).flat_map(lambda _: whole)
    )
    assert len(flat(numbers(distributed(count=1, workers=2, dataset=captured)))) == 10_000
    assert len(flat(numbers(distributed(count=1, workers=2)))) == 10_000
    assert numbers(distributed(count=2, workers=1)) == numbers(read(rows, batch_size=1000, num_shards=2))
