"""Shuffles of sorted data, on one worker and on several."""

import dataclasses
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import parcelio
import tfparcel as tp

GOLDEN = Path(__file__).parent / "golden"


def sorted_rows(path, rows, **options):
    parcelio.write(pa.table({"n": np.arange(rows)}), path, **options)
    return parcelio.open(path)


def numbers(batches):
    return np.concatenate([np.asarray(batch["n"]) for batch in batches])


@pytest.mark.parametrize("rows", [40, 1000, 8000, 200_000])
@pytest.mark.parametrize("shard_bytes", [1 << 30, 8192])
def test_each_shard_is_dealt_from_all_over_whatever_its_seed(rows, shard_bytes, tmp_path):
    data = sorted_rows(tmp_path, rows, shard_bytes=shard_bytes)
    shares = [numbers(data.batches(shuffle=True, seed=index, num_shards=4, shard_index=index)) for index in range(4)]
    assert (np.sort(np.concatenate(shares)) == np.arange(rows)).all()
    assert [len(share) for share in shares] == [rows // 4] * 4
    assert all(len(set(share * 10 // rows)) == 10 for share in shares)


def test_workers_that_tf_distribute_shards_agree_without_a_seed(tmp_path):
    sorted_rows(tmp_path, 8000)
    workers = [_AutoShardDataset(tp.read_dataset(tmp_path, 100, shuffle=True), 2, index) for index in range(2)]
    epochs = [np.concatenate([numbers(worker) for worker in workers]) for _ in range(2)]
    assert all((np.sort(epoch) == np.arange(8000)).all() for epoch in epochs)
    assert (epochs[0] != epochs[1]).any()


@pytest.mark.parametrize("window", [None, 125_000])
def test_a_rare_label_at_the_end_reaches_nearly_as_many_batches_as_in_a_permutation(window, tmp_path):
    data = sorted_rows(tmp_path, 1_000_000)
    order = numbers(data.batches(8192, shuffle=True, seed=0, shuffle_window=window))
    batches = order[: len(order) // 256 * 256].reshape(-1, 256)
    assert np.mean((batches < 990_000).all(axis=1)) < 0.15  # 0.076 in a permutation
    assert len(set(order[-256:] // 10_000)) > 50


def test_large_rows_stay_within_the_documented_memory(run_python, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (4, 2 << 20), np.uint8)
    parcelio.write(pa.table({"row": [row.tobytes() for row in noise]}), tmp_path)
    code = """if True:
        import dataclasses, sys, parcelio
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        info = parcelio.open(sys.argv[1]).info
        data = parcelio.Dataset(dataclasses.replace(info, shards=info.shards * 150))  # 1.2 GB of rows
        data[0]
        before = peak()
        rows = sum(len(batch) for batch in data.batches(7, shuffle=True, shuffle_window=10**6))
        print(rows, peak() - before)
    """
    rows, mebibytes = map(int, run_python(code, tmp_path).split())
    assert rows == 600
    assert 200 < mebibytes < 512 + 3 * 14  # and the batches themselves
    assert mebibytes < 2 * 240, "two windows were held at once"


def test_a_slow_loop_holds_only_a_part_of_the_next_large_window(run_python, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (16, 128 << 10), np.uint8)
    parcelio.write(pa.table({"row": [row.tobytes() for row in noise]}), tmp_path)
    code = """if True:
        import dataclasses, itertools, sys, time, parcelio
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        info = parcelio.open(sys.argv[1]).info
        data = parcelio.Dataset(dataclasses.replace(info, shards=info.shards * 340))  # four windows of 170 MiB
        before = peak()
        for _ in itertools.islice(data.batches(8, shuffle=True, shuffle_window=16 * 85), 160):
            time.sleep(0.001)
        print(peak() - before)
    """
    assert 170 < int(run_python(code, tmp_path)) < 240 + 64  # with the blocks under way, and the batches


@pytest.mark.parametrize("small_columns", [0, 8], ids=["by columns", "by rows"])
def test_the_batch_that_ends_a_large_window_keeps_its_rows(tmp_path, small_columns):
    texts = np.random.default_rng(0).integers(0, 256, (2000, 900), np.uint8)
    columns = {"n": np.arange(2000), "text": [text.tobytes() for text in texts]}
    parcelio.write(pa.table(columns | {f"n{i}": columns["n"] + i for i in range(small_columns)}), tmp_path)
    info = parcelio.open(tmp_path).info
    data = parcelio.Dataset(dataclasses.replace(info, shards=info.shards * 150))  # two windows of 135 MB
    seen = np.zeros(2000, int)
    for batch in data.batches(4099, shuffle=True, shuffle_window=150_000):
        np.add.at(seen, batch["n"].to_numpy(), 1)
        assert batch["text"].cast(pa.binary()).equals(pa.array(columns["text"]).take(batch["n"]))
    assert set(seen) == {150}


def test_a_dataset_that_a_function_makes_anew_moves_on(tmp_path):
    sorted_rows(tmp_path, 1000)
    first = tf.function(lambda: tp.read_dataset(tmp_path, shuffle=True, seed=1).get_single_element()["n"])
    assert (first().numpy() != first().numpy()).any()


@pytest.mark.parametrize(("name", "options"), [("shuffled", {"shuffle": True}), ("in_order", {})])
def test_a_released_checkpoint_of_a_shard_resumes_with_each_row_once(name, options, tmp_path):
    def reader():
        return iter(tp.read_dataset(GOLDEN / "v1_numbers", 100, num_shards=2, shard_index=1, **options))

    iterator = reader()
    tf.train.Checkpoint(iterator=iterator).read(str(GOLDEN / f"v1_shard_checkpoints/{name}")).assert_consumed()
    seen = [*np.load(GOLDEN / f"v1_shard_checkpoints/{name}.npy"), *next(iterator).numpy()]
    saved = tf.train.Checkpoint(iterator=iterator).write(str(tmp_path / "again"))
    tf.train.Checkpoint(iterator=(iterator := reader())).read(saved)
    seen += [n for batch in iterator for n in batch.numpy()]
    everything = tp.read_dataset(GOLDEN / "v1_numbers", 10**6).get_single_element().numpy().tolist()
    assert sorted(seen) == everything[len(everything) // 2 :]


def test_the_released_op_reads_in_its_released_order():
    info = tp.dataset_info(GOLDEN / "v1_numbers")
    layout = tp.specs.layout_of(info.spec)
    handle = tp._native.ops.parcel_read_dataset(
        *(
            [each.path for each in info.shards],
            [""],
            [[each.size, each.rows, each.blocks, each.checksum] for each in info.shards],
        ),
        *(0, info.rows, 5, 3, 0),
        spec=layout.text,
        columns=[0],
        stored_columns=1,
        fingerprint=np.uint64(info.fingerprint).astype(np.int64),
        drop_remainder=False,
        shuffle_window=1000,
        as_components=False,
        output_types=layout.dtypes,
        output_shapes=[[None]],
    )
    assert next(iter(tf.data.experimental.from_variant(handle, info.spec))).numpy().tolist() == [
        1160,
        1050,
        1121,
        2077,
        1900,
    ]
