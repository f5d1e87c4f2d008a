import csv
import gzip
import json
import os
import re
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import file_reading
import parcelio
import tfparcel as tp
from corpus import BATCHES, assert_same
from tfparcel import files
from tfparcel.convert import convert

CSV = 'id,zip,score,year,ok,note\n1,00501,1700000001.25,2008.0,true,"a, b"\n2,NA,0.1,,FALSE,\n'


def rows_of(path):
    (batch,) = tp.read_dataset(path, 1 << 20)
    return batch


def stored(path, batch, spec=None):
    tp.write_dataset([batch], path, spec=spec)
    return path


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text(CSV)
    return tmp_path / "data.csv"


def test_csv_becomes_a_dataset_that_holds_every_value(run_cli, data, tmp_path):
    result = run_cli("convert", data, "--output", tmp_path / "out", "--compression", "zlib")
    assert result.stdout == f"Wrote 2 rows to {tmp_path / 'out'} (dataset)\n"
    assert "note: column 'year' is ragged" in result.stderr
    assert tp.datasets.dataset_info(tmp_path / "out").compression == "zlib"
    expected = {
        "id": tf.constant([1, 2], tf.int64),
        "zip": tf.constant(["00501", "NA"]),
        "score": tf.constant([1700000001.25, 0.1], tf.float64),
        "year": tf.ragged.constant([[2008], []], tf.int64),
        "ok": tf.constant([True, False]),
        "note": tf.constant(["a, b", ""]),
    }
    assert_same(rows_of(tmp_path / "out"), expected)


def test_features_give_the_types_and_rounding_needs_a_flag(run_cli, data, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    module = tmp_path / "module.py"
    module.write_text(
        "import tensorflow as tf\n"
        "FEATURES = {'score': tf.io.FixedLenFeature([], tf.float32),\n"
        "            'year': tf.RaggedTensorSpec([None, None], tf.int16)}"
    )
    command = ["convert", data, "--output", tmp_path / "out", "--module", module]
    refused = run_cli(*command)
    assert refused.exit_code == 1
    assert "row 2, column 'score': '1700000001.25' would be rounded in float32; pass --allow-rounding" in refused.stderr
    assert json.loads(run_cli(*command, "--allow-rounding", "--json").stdout)["rows"] == 2
    expected = {"score": tf.constant([1.7e9, 0.1]), "year": tf.ragged.constant([[2008], []], tf.int16)}
    assert_same(rows_of(tmp_path / "out"), expected)


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz"])
def test_nested_json_goes_in_and_out(tmp_path, name):
    rows = [
        {"id": 2**63 - 1, "user": {"name": "Zoë", "scores": [[0.1], []]}, "when": "2024-01-02"},
        {"id": -1, "user": {"name": "", "scores": []}, "when": "2024-01-03"},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    convert(tmp_path / "in.jsonl", tmp_path / "dataset")
    assert rows_of(tmp_path / "dataset")["user"]["scores"].to_list() == [[[0.1], []], []]
    convert(tmp_path / "dataset", tmp_path / name)
    with (gzip.open if name.endswith(".gz") else open)(tmp_path / name, "rb") as file:
        assert list(map(json.loads, file)) == rows


@pytest.mark.parametrize("name", ["numbers", "strings", "sparse_3d", "nested_extension", "structured", "nest", "list"])
def test_a_dataset_comes_back_from_parquet_with_its_structure(ram_path, name):
    batch = BATCHES[name]()
    convert(stored(f"{ram_path}/first", batch), f"{ram_path}/rows.parquet")
    assert convert(f"{ram_path}/rows.parquet", f"{ram_path}/second").rows == 3
    assert tp.datasets.dataset_info(f"{ram_path}/second").spec == tp.datasets.dataset_info(f"{ram_path}/first").spec
    assert_same(rows_of(f"{ram_path}/second"), rows_of(f"{ram_path}/first"))


def test_parquet_has_text_where_all_the_bytes_are_text(tmp_path):
    batch = {"text": tf.ragged.constant([["é"], []]), "bytes": tf.constant([b"a", b"\xff"])}
    convert(stored(tmp_path / "dataset", batch), tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"text": [["é"], []], "bytes": [b"a", b"\xff"]}


def test_parquet_from_elsewhere_keeps_its_types(tmp_path):
    pair = pa.array([[1, 2]], pa.list_(pa.float32(), 2))
    pq.write_table(pa.table({"small": pa.array([200], pa.uint8()), "pair": pair}), tmp_path / "in.parquet")
    convert(tmp_path / "in.parquet", tmp_path / "out")
    assert_same(rows_of(tmp_path / "out"), {"small": tf.constant([200], tf.uint8), "pair": tf.constant([[1.0, 2.0]])})


@pytest.mark.parametrize("name", ["out.tfrecord", "out.tfrecord.gz"])
def test_tfrecord_is_what_parse_example_reads(tmp_path, name):
    ragged = tf.io.RaggedFeature
    features = {
        "dense": tf.io.FixedLenFeature([2, 1], tf.float32),
        "words": tf.io.VarLenFeature(tf.string),
        "nested": ragged(tf.int64, None, [ragged.RowLengths("nested.row_lengths_1")], tf.int64),
        "gaps": tf.io.SparseFeature("gaps.index_0", "gaps.values", tf.float32, 5),
    }
    batch = {
        "dense": tf.constant([[[1.0], [2.0]], [[3.0], [4.0]]]),
        "words": tf.SparseTensor([[1, 0], [1, 1]], [b"\xff", b""], [2, 2]),
        "nested": tf.ragged.constant([[[-1, 2**62], []], [[3]]], tf.int64),
        "gaps": tf.SparseTensor([[0, 3]], [0.5], [2, 5]),
    }
    dataset = stored(tmp_path / "dataset", batch, files.batch_spec(features))
    convert(dataset, tmp_path / name)
    records = next(iter(tf.data.TFRecordDataset(str(tmp_path / name), "GZIP" * name.endswith(".gz")).batch(9)))
    assert_same(tf.io.parse_example(records, features), batch)
    for source in (tmp_path / name, dataset):
        convert(source, tmp_path / "back", features=features)
        assert_same(rows_of(tmp_path / "back"), batch)


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (np.array([0.5, 1700000001.25]), "out.tfrecord", "1700000001.25 would be rounded in float32"),
        (np.array([1, 2**63], np.uint64), "out.tfrecord", "9223372036854775808 does not fit int64"),
        ([b"a", b"\xff"], "out.jsonl", "is not UTF-8"),
    ],
)
def test_a_loss_is_refused_and_leaves_the_old_output(tmp_path, values, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=f"row 2, column 'a': .*{message}"):
        convert(stored(tmp_path / "dataset", {"a": tf.constant(values)}), tmp_path / name, overwrite=True)
    assert (tmp_path / name).read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["dataset", name]


def test_an_integer_that_a_float_column_would_round_leaves_the_old_dataset(data, tmp_path):
    convert(data, tmp_path / "out")
    data.write_text("a\n0.5\n9007199254740993\n")
    with pytest.raises(files.SourceError, match="row 3, column 'a'.*would be rounded in float64"):
        convert(data, tmp_path / "out")
    assert rows_of(tmp_path / "out")["id"].numpy().tolist() == [1, 2]


@pytest.mark.parametrize("name", ["dataset", "out.parquet", "out.jsonl", "out.tfrecord"])
def test_no_rows(data, tmp_path, name):
    data.write_text("a,b\n")
    assert convert(data, tmp_path / name).rows == 0
    features = {"a": tf.io.FixedLenFeature([], tf.string)}
    assert convert(tmp_path / name, tmp_path / "again", features=features).rows == 0


def test_datasets_are_joined_if_their_specs_match(tmp_path):
    paths = [stored(tmp_path / name, {name[0]: tf.constant([len(name)])}) for name in ["a", "aa", "b"]]
    convert(paths[:2], tmp_path / "joined")
    assert rows_of(tmp_path / "joined")["a"].numpy().tolist() == [1, 2]
    with pytest.raises(ValueError, match="b does not match the spec"):
        convert(paths, tmp_path / "joined")


def test_a_dataset_is_read_as_features_in_pieces(tmp_path):
    gaps = tf.SparseTensor([[50, 1]], [1], [99, 2])
    path = stored(tmp_path / "dataset", {"user": {"id": tf.range(99)}, "gaps": gaps})
    features = {"user.id": tf.io.FixedLenFeature([], tf.int64)}
    pieces = file_reading.split(path, features, piece_bytes=tp.datasets.dataset_info(path).size // 2)
    stored(path, {"other": tf.range(3)})  # The pieces stay on their version.
    assert len(pieces) > 1
    ids = [files.to_tensors(batch, features)["user.id"] for piece in pieces for batch in files.read(piece)]
    assert np.concatenate(ids).tolist() == list(range(99))
    with pytest.raises(files.SourceError, match="row 51, column 'gaps': the sparse row has gaps"):
        convert(stored(path, {"gaps": gaps}), tmp_path / "out", features={"gaps": tf.io.VarLenFeature(tf.int64)})


def test_wrong_outputs(run_cli, tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text('{"a": 1}')
    for output, code, message in [
        (tmp_path / "out.csv", 2, "cannot write csv"),
        (tmp_path / "out.parquet.gz", 2, "can be zipped"),
        (source, 1, "is one of the inputs"),
    ]:
        result = run_cli("convert", source, "--output", output)
        assert (result.exit_code, message in result.stderr) == (code, True)
    assert source.read_text() == '{"a": 1}'


@pytest.mark.parametrize(
    ("source", "output", "is_refused"),
    [
        ("lake", "lake/all.parquet", True),
        ("lake/", "lake/dt=1/all.jsonl", True),
        ("lake", "lake/all", True),
        ("lake", "link/all.parquet", True),
        (".", "all.parquet", True),
        ("lake/*", "lake/new/all.parquet", True),
        ("lake/**/*.jsonl", "lake/all.jsonl", True),
        ("lake/*/*.jsonl", "lake/dt=2/all.jsonl", True),
        ("lake/*/*.jsonl", "lake/dt=1/all.parquet", False),
        ("lake/dt=1/in.jsonl", "lake/dt=1/all.parquet", False),
        ("lake/dt=1", "lake/all.parquet", False),
        ("lake", "lake/_all.parquet", False),
        ("lake", "lake.parquet", False),
    ],
)
def test_an_output_never_joins_its_input(run_cli, tmp_path, monkeypatch, source, output, is_refused):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lake/dt=1").mkdir(parents=True)
    (tmp_path / "lake/dt=1/in.jsonl").write_text('{"a": 1}')
    (tmp_path / "link").symlink_to("lake")
    result = run_cli("convert", source, "--output", output)
    assert (result.exit_code, "would be a part of the input" in result.stderr) == (int(is_refused), is_refused)
    assert (tmp_path / output).exists() != is_refused
    assert sum(batch.num_rows for batch in parcelio.read_files(source)) == 1


def test_real_taxi_trips_keep_every_digit(shared_data, tmp_path):
    path = shared_data("chicago_taxi.csv")
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    convert(path, tmp_path / "trips")
    batch = rows_of(tmp_path / "trips")
    assert batch["company"].numpy().tolist() == [row["company"].encode() for row in rows]
    latitudes = [row["dropoff_latitude"] for row in rows]
    assert batch["dropoff_latitude"].to_list() == [[float(cell)] if cell else [] for cell in latitudes]


def test_a_terminal_gets_a_progress_bar(run_cli, data, tmp_path, monkeypatch):
    assert "Writing rows" not in run_cli("convert", data, "--output", tmp_path / "out").stderr
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert re.search("Writing rows.*2/2", run_cli("convert", data, "--output", tmp_path / "out").stderr)


def test_it_works_without_the_transform_extra(run_python, data, tmp_path):
    code = """
import sys
sys.modules.update(dict.fromkeys(["apache_beam", "tensorflow_transform", "tfx_bsl", "tensorflow_metadata"]))
from tfparcel_cli.main import cli
data, out = sys.argv[1:]
for arguments in [["infer", data], ["convert", data, "-o", out], ["convert", out, "-o", out + ".parquet"]]:
    assert not cli(arguments, standalone_mode=False)
"""
    assert "FEATURES = {" in run_python(code, data, tmp_path / "out")
    assert pq.read_table(tmp_path / "out.parquet")["zip"].to_pylist() == ["00501", "NA"]


def test_two_days_of_one_schema_are_partitions_of_one_dataset(run_cli, tmp_path):
    for day, prices in enumerate([[1.5], [None, 2.5]]):
        pq.write_table(pa.table({"price": pa.array(prices, pa.float64())}), tmp_path / "day.parquet")
        assert (
            run_cli("convert", tmp_path / "day.parquet", "-o", tmp_path / "all", "--partition", f"d={day}").exit_code
            == 0
        )
        convert(tmp_path / "day.parquet", tmp_path / str(day))
    convert([tmp_path / "0", tmp_path / "1"], tmp_path / "joined")
    for paths in [tmp_path / "all", [tmp_path / "0", tmp_path / "1"], tmp_path / "joined"]:
        assert rows_of(paths)["price"].to_list() == [[1.5], [], [2.5]]
    assert json.loads(run_cli("head", tmp_path / "all", "--where", "d>0", "--json").stdout) == [
        {"price": []},
        {"price": [2.5]},
    ]
    assert run_cli("convert", tmp_path / "0", "-o", tmp_path / "x.parquet", "--partition", "d=0").exit_code == 2


def test_objects_nest_as_deep_as_the_limit_says(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"k":' * 32 + "7" + "}" * 32)
    convert(tmp_path / "a.jsonl", tmp_path / "out")
    assert [leaf.numpy().tolist() for leaf in tf.nest.flatten(rows_of(tmp_path / "out"))] == [[7]]
    convert(tmp_path / "out", tmp_path / "b", features={".".join("k" * 32): tf.io.FixedLenFeature([], tf.int64)})
    (tmp_path / "a.jsonl").write_text('{"k":' * 40 + "7" + "}" * 40)
    with pytest.raises(files.SourceError, match="a.jsonl, row 1: 'k' nests more than 32"):
        convert(tmp_path / "a.jsonl", tmp_path / "out")


def test_a_sequence_feature_is_stored_ragged(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": [1, 2]}\n{}')
    convert(tmp_path / "a.jsonl", tmp_path / "out", features={"a": tf.io.FixedLenSequenceFeature([], tf.int64, True)})
    assert rows_of(tmp_path / "out")["a"].to_list() == [[1, 2], []]


def test_the_result_has_the_spec_of_what_was_written(tmp_path):
    (tmp_path / "rows.csv").write_text("a\n1\n")
    done = convert(tmp_path / "rows.csv", tmp_path / "out")
    assert (done.format, done.rows, done.spec) == ("dataset", 1, tp.datasets.dataset_info(tmp_path / "out").spec)
