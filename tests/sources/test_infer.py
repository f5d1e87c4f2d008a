import json
import re
import sys
import types

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import file_reading
import tfparcel as tp
from parcelio.files.decode import text
from parcelio.files.infer.inference import infer
from tfparcel import files


@pytest.mark.parametrize(
    ("cells", "dtype", "rows"),
    [
        (["1", "-2"], tf.int64, [1, -2]),
        (["1", "2.5"], tf.float64, [1, 2.5]),
        (["1.0", "2.0"], tf.float64, [1, 2]),
        (["2008.0", ""], tf.int64, [[2008], []]),
        (["0.1", ""], tf.float64, [[0.1], []]),
        (["true", ""], tf.bool, [[True], []]),
        (["TRUE", "false"], tf.bool, [True, False]),
        (["007", "12"], tf.string, [b"007", b"12"]),
        (["+15551234567", "12"], tf.string, [b"+15551234567", b"12"]),
        (["1", "12345678901234567890"], tf.string, [b"1", b"12345678901234567890"]),
        (["Nan", "Inf"], tf.string, [b"Nan", b"Inf"]),
        (["NA", ""], tf.string, [b"NA", b""]),
        (["2024-01-02", "1.2.3"], tf.string, [b"2024-01-02", b"1.2.3"]),
    ],
)
def test_inferred_features_hold_every_cell_as_it_is(save, columns, cells, dtype, rows):
    path = save("a,b\n" + "".join(f"{cell},x\n" for cell in cells))
    features = file_reading.infer_features(path)
    assert features["a"].dtype == dtype
    assert columns(path, features, exact=True)["a"] == rows


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "$12.50", "12 kg", "(7)", "7-", "5%", "007"])
def test_a_column_that_is_nearly_numbers_says_why_it_is_text(save, cell):
    others = ["1", "2"] if cell[0] in "n#" else [cell, cell]
    path = save("a,when\n" + "".join(f"{item},31.01.2024\n" for item in [cell, *others]))
    numbers, dates = infer(path, files.ReadOptions()).columns
    assert f"row 2, {cell!r}" in numbers.note
    assert dates.note is None


def test_json_numbers_in_quotes_stay_text_with_a_note(save):
    (column,) = infer(save('{"a": "1"}\n{"a": "2.5"}', "a.jsonl"), files.ReadOptions()).columns
    assert (column.dtype, "numbers in quotes" in column.note) == ("string", True)


def test_the_last_row_of_the_last_file_counts(save, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 64)
    paths = [save("a,b\n" + "1,1\n" * 50, "1.csv"), save("B,A\n" + "1,1\n" * 50 + ",0.5\n", "2.csv")]
    assert files.batch_spec(file_reading.infer_features(paths)) == {
        "a": tf.TensorSpec([None], tf.float64),
        "b": tf.RaggedTensorSpec([None, None], tf.int64),
    }


def test_a_column_without_a_name_is_kept_if_it_has_values(save):
    assert list(file_reading.infer_features(save(",a,b,\n0,x,1,\n1,y,2,\n"))) == ["column_1", "a", "b"]


def test_the_starter_module_keeps_names_and_cells_as_text(save, run_cli, columns, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_transform", types.ModuleType("tensorflow_transform"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    name = 'é😀"\\\nraise SystemExit #'
    rows = [{name: 1.5, "n": "1", "deep": [[1], []], "ok": True}, {"n": "x\nraise SystemExit", "deep": [], "ok": False}]
    path = save("\n".join(map(json.dumps, rows)), "new\nline.jsonl")
    result = run_cli("infer", path)
    assert "has mostly numbers, but is read as text" in result.stdout
    module = files.load_module(save(result.stdout, "module.py"))
    assert (module.namespace["NUMBERS_WITH_GAPS"], module.namespace["CATEGORICAL"]) == ([name], ["n"])
    assert columns(path, module.features) == {
        name: [1.5, pytest.approx(float("nan"), nan_ok=True)],
        "n": [b"1", b"x\nraise SystemExit"],
        "deep": [[[1], []], []],
        "ok": [1, 0],
    }


def test_the_command_takes_the_readers_flags(save, run_cli):
    path = save("1\t?\n2\t0,5\n", "adult.data")
    flags = ["--format", "csv", "--delimiter", "tab", "--column-names", "a, b", "--null", "?", "--decimal", ","]
    assert json.loads(run_cli("infer", path, *flags, "--json").stdout) == {
        "rows": 2,
        "columns": [
            {"name": "a", "dtype": "int64", "row_shape": [], "empty_rows": 0, "note": None},
            {"name": "b", "dtype": "float64", "row_shape": [], "empty_rows": 1, "note": None},
        ],
    }
    assert run_cli("infer", path, "--encoding", "nope").exit_code == 2
    assert run_cli("infer", path).exit_code == 1


def test_tf_transform_runs_the_starter_module_as_it_is(save, run_cli, tmp_path, monkeypatch):
    pytest.importorskip("tensorflow_transform")
    monkeypatch.setattr(sys, "path", list(sys.path))
    rows = [{"Prix €": 1.0, "user": {"words": [["b", "a", "b"], []]}, "ok": True}, {"Prix €": 3.0, "user": None}]
    path = save("\n".join(map(json.dumps, rows)), "rows.jsonl")
    module = save(run_cli("infer", path).stdout, "module.py")
    assert run_cli("transform", path, "--module", module, "--output", tmp_path / "out").exit_code == 0
    assert json.loads(run_cli("head", tmp_path / "out" / "data", "--json").stdout) == [
        {"Prix €": -1, "ok": 1, "ok_is_missing": 0, "user.words": [[0, 1, 0], []]},
        {"Prix €": 1, "ok": 0, "ok_is_missing": 1, "user.words": []},
    ]


def test_the_starter_module_is_one_to_keep(save, run_cli, tmp_path, monkeypatch):
    pytest.importorskip("tensorflow_transform")
    monkeypatch.setattr(sys, "path", list(sys.path))
    random = np.random.default_rng(0)
    latitudes, gaps = 41.9 + random.normal(0, 0.05, 200), np.arange(200) % 33 == 0
    vectors = random.normal(size=(200, 16)).astype(np.float32)
    table = {
        "latitude": pa.array(latitudes, mask=gaps),
        "hash": pa.array([2**64 - 1 - row % 3 for row in range(200)], pa.uint64()),
        "seen": pa.array(range(200), pa.timestamp("us")),
        "day": [f"2026-03-{1 + row % 9:02}" for row in range(200)],
        "user_id": [1000 + row % 5 for row in range(200)],
        "uuid": [f"u{row}" for row in range(200)],
        "embedding": pa.array(vectors.tolist(), pa.list_(pa.float32())),
        "items": [[{"weight": 1}, {"weight": None}]] * 200,
    }
    pq.write_table(pa.table(table), tmp_path / "rows.parquet")
    source = run_cli("infer", tmp_path / "rows.parquet").stdout
    assert source.count("float32 rounds") == 1
    module = save(source, "module.py")
    assert run_cli("transform", tmp_path / "rows.parquet", "--module", module, "-o", tmp_path / "out").exit_code == 0
    (rows,) = tp.read_dataset(tmp_path / "out" / "data", 200)
    there = latitudes[~gaps]
    np.testing.assert_allclose(rows["latitude"][~gaps], (there - there.mean()) / there.std(), atol=1e-3)
    assert not rows["latitude"][gaps].numpy().any()
    np.testing.assert_array_equal(rows["latitude_is_missing"], gaps)
    np.testing.assert_array_equal(rows["embedding"], vectors)
    assert (set(rows["hash"].numpy()), set(rows["user_id"].numpy())) == ({0, 1, 2}, set(range(5)))
    assert [rows[name][1].numpy() for name in ("seen", "day", "uuid")] == [1, b"2026-03-02", b"u1"]
    assert rows["items.weight"][0].to_list() == [[1], []]


def test_the_starter_module_is_safe_to_run_every_day(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    header = "a b,a-b,label,clicked,weight,age,x,x_is_missing\n"
    days = ["tea,s,1,1.0,2.5,30,1.5,7\ntea,s,0,0.0,0.5,,,8\njam,m,1,0.0,1.0,0,2.5,9\nfig,m,,1.0,1.0,5,2.0,9\n"]
    days.append("jam,m,0,1.0,4.0,1,2.5,7\negg,m,1,,1.0,1,2.5,7\njam,l,1,0.0,1.0,1,2.5,7\n")
    paths = [tmp_path / f"{number}.csv" for number in range(2)]
    for path, rows in zip(paths, days, strict=True):
        path.write_text(header + rows)
    module = tmp_path / "module.py"
    module.write_text(run_cli("infer", *paths).stdout)
    stored = []
    for path in paths:
        done = run_cli("transform", path, "--module", module, "-o", tmp_path / "out")
        assert done.exit_code == 0, done.output
        (rows,) = tp.read_dataset(tmp_path / "out" / "data", 10)
        stored.append({name: values.numpy().tolist() for name, values in rows.items()})
    assert stored[0] == {
        "a b": [0, 0, 1],
        "a-b": [0, 0, 1],
        "label": [1, 0, 1],
        "clicked": [1, 0, 0],
        "weight": [2.5, 0.5, 1],
        "age": [30, 0, 0],
        "age_is_missing_2": [0, 1, 0],
        "x": [-1, 0, 1],
        "x_is_missing": [7, 8, 9],
        "x_is_missing_2": [0, 1, 0],
    }
    assert [stored[1][name] for name in ("a b", "a-b", "clicked")] == [[1, 1], [1, 2], [1, 0]]


def test_the_starter_module_takes_nan_for_a_gap_and_only_zeros_and_ones_for_binary(run_cli, tmp_path):
    columns = {"flag": [0.0, 1.0], "share": [0.0, 0.5], "size": [float("nan"), 2.0], "clicks": [None, 7]}
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    source = run_cli("infer", tmp_path / "rows.parquet").stdout
    exec(source, names := {})
    assert (names["SCALED"], names["NUMBERS_WITH_GAPS"]) == (["share", "size"], ["size", "clicks"])
    assert "filter_fn" not in names


def test_a_first_empty_cell_stops_the_job_with_the_one_line_that_takes_it(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path, module = tmp_path / "rows.csv", tmp_path / "module.py"
    path.write_text("label,price,age,item\n1,1.5,30,tea\n0,3.5,40,tea\n")
    module.write_text(run_cli("infer", path).stdout)
    path.write_text(path.read_text() + ",9.5,50,jam\n1,,,\n")
    outcomes = {"label": "then left out", "price": "becomes 0", "age": "becomes 0", "item": "empty text"}
    while outcomes:
        failed = run_cli("transform", path, "--module", module, "-o", tmp_path / "out")
        assert (failed.exit_code, "the cell is empty" in failed.output) == (1, True), failed.output
        assert outcomes.pop(re.search(r"column '(\w+)'", failed.output)[1]) in failed.output
        number, line = re.search(r"change line (\d+) of \S+module\.py to:\n(.*)\n", failed.output).groups()
        lines = module.read_text().split("\n")
        lines[int(number) - 1] = line
        module.write_text("\n".join(lines))
    assert run_cli("transform", path, "--module", module, "-o", tmp_path / "out").exit_code == 0
    (rows,) = tp.read_dataset(tmp_path / "out" / "data", 10)
    assert {name: values.numpy().tolist() for name, values in rows.items()} == {
        "label": [1, 0, 1],
        "price": [-1, 1, 0],
        "price_is_missing": [0, 0, 1],
        "age": [30, 40, 0],
        "age_is_missing": [0, 0, 1],
        "item": [0, 0, 10_000],  # the id of unknown tokens
    }


def test_an_empty_cell_names_the_line_of_any_module(run_cli, save, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "import tensorflow as tf\nFEATURES = {'a': tf.io.FixedLenFeature([], tf.int64)}\n"
    module = save(source + "def preprocessing_fn(inputs):\n    return inputs\n", "module.py")
    failed = run_cli("transform", save("a,b\n1,x\n,y\n"), "--module", module, "-o", tmp_path / "out")
    assert f"add a default_value in line 2 of {module}" in failed.output
