"""What the job computes that cannot be compared with stock code: gaps, odd tokens, many tasks, known results."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf

import tfparcel as tp
from tfparcel.beam.job import run_transform
from tfparcel.job.reader import Reader
from tfparcel.job.statistics import numbers

NAN = float("nan")
GAPS = """
import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform import sum as total

FEATURES = {"x": tf.io.FixedLenFeature([], tf.float32), "key": tf.io.FixedLenFeature([], tf.string)}

def preprocessing_fn(inputs):
    x, key = inputs["x"], inputs["key"]
    pair = tf.stack([x, 2 * x], 1)
    beside_gaps = tf.stack([x, x * float("nan")], 1)
    sparse = tf.sparse.from_dense(pair)
    sparse.set_shape([None, 2])
    results = {
        "extremes": [tft.min(x), tft.max(tf.RaggedTensor.from_row_splits(x, tf.range(tf.size(x) + 1)))],
        "by column": [tft.min(pair, False), tft.max(sparse, False), total(pair, False), total(sparse, False)],
        "moments": [total(x), tft.mean(x), tft.var(x)],
        "size": [tft.size(x), tft.size(sparse), tft.size(pair, False)[1]],
        "histogram": tft.histogram(x, [0.0, 20.0, 60.0])[0],
        "covariance": tft.covariance(pair, tf.float32),
        "median": tft.quantiles(beside_gaps, 2, 0.01, reduce_instance_dims=False),
        "tukey": [tft.tukey_location(x), tft.tukey_location(pair, False)[1], tft.tukey_location(sparse, False)[0]],
    }
    rows = {name: tf.reshape(tf.cast(result, tf.float32), [1, -1]) for name, result in results.items()}
    rows["histogram"].set_shape([1, 2])
    return {
        **{name: tf.tile(row, [tf.size(x), 1]) for name, row in rows.items()},
        "scaled": tft.scale_to_0_1(x),
        "per key": tft.scale_to_0_1_per_key(x, key),
    }
"""


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    """The second file has nothing but a gap."""
    folder = tmp_path_factory.mktemp("gaps")
    for name, values in (("a", [10, NAN, 30, 50]), ("b", [NAN])):
        table = pa.table({"x": pa.array(values, pa.float32()), "key": ["k"] * len(values)})
        pyarrow.parquet.write_table(table, folder / f"{name}.parquet")
    (folder / "features.py").write_text(GAPS)
    (rows,) = tp.read_dataset(run_transform(folder / "*.parquet", folder / "features.py", folder / "out").data_path)
    return rows


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("extremes", [10, 50]),
        ("by column", [10, 20, 50, 100, 90, 180, 90, 180]),
        ("moments", [90, 30, 800 / 3]),
        ("size", [3, 6, 3]),
        ("histogram", [1, 2]),
        ("covariance", np.array([1, 2, 2, 4]) * 800 / 3),
        ("median", [30, 0]),
        ("tukey", [30, 60, 30]),
    ],
)
def test_no_statistic_counts_a_gap(gaps, name, expected):
    np.testing.assert_allclose(gaps[name][0], expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["scaled", "per key"])
def test_a_gap_stays_one_and_spoils_no_other_row(gaps, name):
    np.testing.assert_array_equal(gaps[name], [0, NAN, 0.5, 1, NAN])


def test_any_text_that_a_line_can_hold_gets_a_stable_id(tmp_path, module_with):
    odd = [b"49d0cd50-04bb-48c0-bc6f-5b575dce351a", b"<tfparcel:", b"<tfparcel:free:x>", b"\xff\0", b" \t", b"-1"]
    module = module_with('import tfparcel as tp\nreturn {"id": tp.stable_ids(inputs["text"], "v", 9)}')
    for count in (1, len(odd)):  # alone, the first is what stock code writes for no token
        pyarrow.parquet.write_table(pa.table({"x": [0.0] * count, "text": odd[:count]}), tmp_path / "rows.parquet")
        run_transform(tmp_path / "rows.parquet", module, tmp_path / "out")
        ids = tp.load_transform(tmp_path / "out")({"text": odd[:count]})["id"].numpy().tolist()
        assert (ids[0], sorted(ids)) == (0, list(range(count)))


def test_any_text_is_a_key_of_its_own_in_a_file_of_statistics(tmp_path, module_with):
    keys = [b"New", b"New York", b"New Delhi", b" ", b"", b"a\nb", b"a\r", b"\xff \0", b"<base64>IA", b"1,2"]
    module = module_with("""
        x, key = inputs["x"], inputs["text"]
        return {
            "z": tft.scale_to_z_score_per_key(x, key, key_vocabulary_filename="moments"),
            "unit": tft.scale_to_0_1_per_key(x, key, key_vocabulary_filename="extremes"),
        }
    """)
    rows = {"x": np.arange(2 * len(keys), dtype=np.float32), "text": [key for key in keys for _ in range(2)]}
    pyarrow.parquet.write_table(pa.table(rows), tmp_path / "rows.parquet")
    run_transform(tmp_path / "rows.parquet", module, tmp_path / "out")
    found = tp.load_transform(tmp_path / "out")(rows)
    assert found["z"].numpy().tolist() == [-1, 1] * len(keys)
    assert found["unit"].numpy().tolist() == [0, 1] * len(keys)


def test_the_text_of_a_filler_is_an_unknown_token(tmp_path, module_with):
    module = module_with('import tfparcel as tp\nreturn {"id": tp.stable_ids(inputs["text"], "v", 9, expire_after=1)}')
    for day, text in enumerate(["a", "b", "<tfparcel:retired:0>"]):
        (tmp_path / f"lake/dt={day}").mkdir(parents=True)
        (tmp_path / f"lake/dt={day}/rows.csv").write_text(f"x,text\n0,{text}\n")
        result = run_transform(tmp_path / "lake", module, tmp_path / "out", window=1)
    transform = tp.load_transform(tmp_path / "out")
    with open(transform.vocabulary_file_by_name("v")) as file:
        assert file.readline() == f"{text}\n"
    assert transform({"text": [text]})["id"].numpy().tolist() == [9]
    assert [batch["id"].numpy().tolist() for batch in tp.read_dataset(result.data_path, 9)] == [[9]]


def test_many_tasks_keep_quantiles_within_epsilon_and_give_the_same_bits_on_any_threads(tmp_path, module_with):
    values = np.sort(np.random.default_rng(0).lognormal(size=300_000).astype(np.float32))
    pyarrow.parquet.write_table(
        pa.table({"x": values, "text": pa.nulls(len(values), pa.string())}),
        tmp_path / "rows.parquet",
        row_group_size=10_000,
    )
    module = module_with("""
        found = tf.concat([tft.quantiles(inputs["x"], 10, 0.01)[0], [tft.var(inputs["x"]), tft.sum(inputs["x"])]], 0)
        return {"y": tf.tile([found], [tf.size(inputs["x"]), 1])}
        """)
    found = []
    for workers in (1, 4):
        options = {"analyze_only": True, "piece_bytes": 1, "workers": workers}
        run_transform(tmp_path / "rows.parquet", module, tmp_path / "out", **options)
        found.append(tp.load_transform(tmp_path / "out")({"x": [0.0]})["y"][0].numpy())
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(np.searchsorted(values, found[0][:9]) / len(values), np.arange(1, 10) / 10, atol=0.01)
    np.testing.assert_allclose(found[0][9:], [values.var(dtype=float), values.sum(dtype=float)], rtol=1e-5)


TWO_PHASES = """
    ids = tft.compute_and_apply_vocabulary(inputs["text"], vocab_filename="words")
    return {"y": tft.scale_to_0_1(tf.cast(ids, tf.float32)), "x": inputs["x"]}
"""


@pytest.fixture
def passes(monkeypatch):
    """The columns that each task has read."""
    seen, read = [], Reader.read

    def watched(reader, task, count):
        seen.append([column.name for column in reader.opener.columns])
        return read(reader, task, count)

    monkeypatch.setattr(Reader, "read", watched)
    return seen


def test_a_phase_takes_one_trace_and_reads_only_its_columns(rows, module_with, tmp_path, passes, capsys):
    run_transform(rows, module_with(f"    print('traced'){TWO_PHASES}"), tmp_path / "out")
    assert passes == [["text"], ["text"], ["x", "text"]]
    assert capsys.readouterr().out == "traced\n" * 3


def test_a_module_that_changes_its_analyzers_between_traces_is_refused(rows, module_with, tmp_path):
    module = module_with("""
        globals()["calls"] = globals().get("calls", 0) + 1
        x = inputs["x"] if calls == 1 else tf.cast(tf.strings.length(inputs["text"]), tf.float32)
        return {"y": x - tft.mean(x)}
        """)
    with pytest.raises(ValueError, match="does not call the same analyzers each time"):
        run_transform(rows, module, tmp_path / "out")


def test_one_process_takes_vocabularies_of_integers_and_then_of_strings(rows, module_with, tmp_path):
    for tokens in ('tf.cast(inputs["x"], tf.int64)', 'inputs["text"]'):
        module = module_with(f'return {{"id": tft.compute_and_apply_vocabulary({tokens}, num_oov_buckets=1)}}')
        assert run_transform(rows, module, tmp_path / "out", overwrite=True).rows == 3


def test_a_graph_may_read_its_vocabulary_as_it_runs(rows, module_with, tmp_path):
    module = module_with("""
        size = tf.strings.length(tf.io.read_file(tft.vocabulary(inputs["text"])))
        return {"y": tf.fill(tf.shape(inputs["x"]), tf.cast(size, tf.int64))}
        """)
    (stored,) = tp.read_dataset(run_transform(rows, module, tmp_path / "out").data_path)
    assert stored["y"].numpy().tolist() == [len("red fox\nred\n")] * 3


def test_one_machine_needs_no_beam_and_no_socket(rows, module_with, tmp_path):
    module = module_with("""
        import tfparcel as tp
        return {"id": tp.stable_ids(inputs["text"], "v", 9), "y": tft.bucketize(inputs["x"], 2)}
        """)
    program = f"""
import os, sys
from tfparcel_cli.main import cli
cli(["transform", "{rows}", "--module", "{module}", "-o", "{tmp_path}/out"], standalone_mode=False)
assert not [name for name in sys.modules if name.startswith("apache_beam")]
assert not [file for file in os.scandir("/proc/self/fd") if int(file.name) > 2 and "socket:" in os.readlink(file)]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    assert tp.read_dataset(tmp_path / "out" / "data").element_spec["id"] == tf.TensorSpec([None], tf.int64)


def test_stored_partitions_are_discarded_only_with_consent(rows, module_with, tmp_path, run_cli):
    call = ["transform", rows, "--module", module_with("return inputs"), "-o", tmp_path / "out"]
    assert run_cli(*call, "--partition", "monday").exit_code == 0
    before = tp.load_transform(tmp_path / "out").version
    done = run_cli(*call)
    assert (done.exit_code, "--overwrite" in done.stderr) == (1, True)
    assert tp.load_transform(tmp_path / "out").version == before
    assert run_cli(*call, "--overwrite").exit_code == 0
    assert "monday" not in tp.dataset_info(tmp_path / "out" / "data").partitions


@pytest.mark.parametrize("array", [np.int64(3), np.zeros([0, 2]), np.arange(6, dtype="f").reshape(2, 3).T])
def test_a_partial_result_comes_back_as_it_was(array):
    (content,) = numbers._table_of([array])["array"].to_pylist()
    np.testing.assert_array_equal(numbers._array_in(content), array, strict=True)
