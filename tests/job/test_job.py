"""One job with every kind of input and output, over files of several formats, and what can be done with its result."""

import json
import shutil
import types
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf
import tensorflow_transform as tft

import file_reading
import tfparcel as tp
from corpus import assert_same
from progress_bars import Bars
from tfparcel import datasets
from tfparcel import files as sources
from tfparcel.beam.job import run_transform
from tfparcel.transform import transform_info

MODULE = """
import tensorflow as tf
import tensorflow_transform as tft

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "price": tf.io.FixedLenFeature([], tf.float32, default_value=-1.5),
    "text": tf.io.FixedLenFeature([], tf.string, default_value=""),
    "sizes": tf.io.RaggedFeature(tf.int64, value_key="sizes", row_splits_dtype=tf.int32),
    "tags": tf.io.VarLenFeature(tf.string),
    "scores": tf.io.SparseFeature(["slot"], "score", tf.float32, [9]),
    "label": tf.io.FixedLenFeature([], tf.int64),
}

def preprocessing_fn(inputs):
    words = tf.strings.split(inputs["text"])
    letters = tf.strings.bytes_split(words)
    centred = inputs["price"] - tft.mean(inputs["price"])
    return {
        **inputs,
        "pair": tf.stack([centred, centred / tft.max(centred)], axis=1),  # a second phase of analysis
        "words": tft.compute_and_apply_vocabulary(words, vocab_filename="words", store_frequency=True),
        "letters": letters,
        "sparse_letters": letters.to_sparse(),
    }
"""
COUNT = 300
GOLDEN = Path(__file__).parent.parent / "transform" / "golden"


def record(index):
    return {
        "id": index,
        "price": index / 4 if index % 7 else None,
        "text": " ".join(["red", "fox", "red", "é"][: index % 5]),
        "sizes": list(range(index % 3)),
        "tags": ["a", "b"][: index % 4],
        "slot": [index % 9],
        "score": [0.5],
        "label": index % 2,
    }


def write_lines(path, records, without=()):
    path.write_text("".join(json.dumps({k: v for k, v in r.items() if k not in without}) + "\n" for r in records))
    return path


def everything(path):
    (batch,) = tp.read_dataset(path, 10 * COUNT)
    return batch


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job [1]")
    module, output = folder / "features.py", tmp_path_factory.mktemp("output")
    module.write_text(MODULE)
    records = list(map(record, range(COUNT)))
    files = [write_lines(folder / "b.jsonl", records[:200]), folder / "a.parquet"]
    pyarrow.parquet.write_table(pa.Table.from_pylist(records[200:]), files[1], row_group_size=30)
    bars = Bars()
    result = run_transform(files, module, output, piece_bytes=4000, progress=bars.progress)
    features = sources.load_module(module).features
    (piece,) = file_reading.split([write_lines(folder / "all.jsonl", records)], features)
    (raw,) = (sources.to_tensors(batch, features) for batch in sources.read(piece))
    return types.SimpleNamespace(module=module, output=output, result=result, bars=bars, features=features, raw=raw)


def test_rows_keep_their_order_across_files_and_pieces(job):
    assert len(datasets.dataset_info(job.output / "data").shards) > 5
    assert everything(job.output / "data")["id"].numpy().tolist() == list(range(COUNT))
    assert job.result.rows == COUNT


def test_rows_equal_those_of_both_loaders(job):
    stored = everything(job.output / "data")
    assert_same(stored, dict(tft.TFTransformOutput(str(job.output)).transform_raw_features(job.raw)))
    assert_same(stored, tp.load_transform(job.output)(job.raw))


def test_outputs_need_no_annotation(job):
    spec = tp.read_dataset(job.output / "data").element_spec
    assert spec == job.result.spec
    assert spec["pair"] == tf.TensorSpec([None, 2])
    assert spec["letters"] == tf.RaggedTensorSpec([None, None, None], tf.string, 2)
    assert spec["sparse_letters"] == tf.SparseTensorSpec([None, None, None], tf.string)


def test_analyzers_see_each_row_once_in_each_phase(job):
    prices = np.array([record(index)["price"] or -1.5 for index in range(COUNT)])
    centred = prices - prices.mean()
    expected = np.stack([centred, centred / centred.max()], axis=1)
    np.testing.assert_allclose(everything(job.output / "data")["pair"], expected, atol=1e-4)
    transform = tp.load_transform(job.output)
    assert Path(transform.vocabulary_file_by_name("words")).read_text() == "360 red\n180 fox\n60 é\n"


def test_raw_feature_spec_is_the_modules(job):
    found = tft.TFTransformOutput(str(job.output)).raw_feature_spec()
    assert found == job.features


def test_progress_counts_the_rows_of_each_pass(job):
    assert job.bars == [
        ("Analyzing rows, phase 1 of 2", None, COUNT),
        ("Analyzing rows, phase 2 of 2", COUNT, COUNT),
        ("Transforming rows", COUNT, COUNT),
    ]


def test_the_dataset_records_its_transform(job, run_cli, tmp_path):
    info = transform_info(job.output)
    assert job.result.transform_version == info.version
    made_by = datasets.dataset_info(job.output / "data").metadata["transform"]
    assert made_by == {"path": str(job.output), "version": info.version, "digest": info.digest}
    assert run_cli("verify", job.output).exit_code == 0
    shutil.copytree(job.output, tmp_path / "copy")
    with pytest.raises(ValueError, match="would lie beside a transform that did not make them"):
        tp.publish_transform(GOLDEN / "red", tmp_path / "copy")
    assert run_cli("verify", tmp_path / "copy").exit_code == 0
    done = run_cli("verify", tmp_path / "copy" / "data", "--transform", GOLDEN / "red")
    assert done.exit_code == 1
    assert "made by another transform" in done.output


def test_apply_needs_no_module_and_analyzes_nothing(job, run_cli, tmp_path):
    data = write_lines(tmp_path / "new.jsonl", map(record, range(15)))
    done = run_cli("transform", data, "--apply", job.output, "-o", tmp_path / "new", "--compression=snappy", "--json")
    facts = json.loads(done.stdout)
    assert (facts["rows"], facts["transform_version"]) == (15, job.result.transform_version)
    assert tp.spec_from_json(json.dumps(facts["spec"])) == job.result.spec
    assert_same(everything(facts["data_path"]), next(iter(tp.read_dataset(job.output / "data", 15))))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["data"]
    info = datasets.dataset_info(tmp_path / "new" / "data")
    assert (info.compression, info.metadata["transform"]["path"]) == ("snappy", str(job.output))


def test_apply_says_which_outputs_an_absent_label_costs(job, run_cli, tmp_path):
    data = write_lines(tmp_path / "new.jsonl", map(record, range(15)), without=["label"])
    done = run_cli("transform", data, "--apply", job.output, "--module", job.module, "-o", tmp_path)
    assert done.stderr == "note: the data has no 'label'; outputs left out: 'label'\n"
    assert f"Wrote 15 rows to {tmp_path}/data" in done.stdout
    assert set(everything(tmp_path / "data")) == set(job.result.spec) - {"label"}


def test_apply_refuses_a_column_that_only_some_files_lack(job, tmp_path):
    table = pa.Table.from_pylist(list(map(record, range(15))))
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    pyarrow.parquet.write_table(table.drop_columns("label"), tmp_path / "b.parquet")
    with pytest.raises(sources.SourceError, match="b.parquet has no column 'label'"):
        run_transform(tmp_path / "*.parquet", None, tmp_path / "out", apply=job.output)


def test_apply_takes_what_stock_code_wrote_and_a_file_of_no_rows(tmp_path, ram_path):
    (name,) = tp.load_transform(GOLDEN / "red").input_spec
    (tmp_path / "none.csv").write_text(f"{name}\n")
    result = run_transform(tmp_path / "none.csv", None, tmp_path / "unused", apply=GOLDEN / "red", data_output=ram_path)
    assert (result.rows, result.transform_version) == (0, None)
    assert tp.read_dataset(ram_path).element_spec == tp.load_transform(GOLDEN / "red").output_spec
    assert not (tmp_path / "unused").exists()


def test_apply_refuses_data_and_modules_that_do_not_fit(rows, module_with, tmp_path):
    (name,) = tp.load_transform(GOLDEN / "red").input_spec
    with pytest.raises(sources.SourceError, match=f"has no column '{name}'. Its columns are: 'x', 'text'"):
        run_transform(rows, None, tmp_path / "out", apply=GOLDEN / "red")
    module = module_with("return inputs")
    with pytest.raises(ValueError, match="has none of the transform's inputs"):
        run_transform(rows, module, tmp_path / "out", apply=GOLDEN / "red")
    module.write_text(f"import tensorflow as tf\nFEATURES = {{'{name}': tf.io.FixedLenFeature([], tf.int64)}}")
    rows.write_text(f"{name}\n1\n")
    with pytest.raises(ValueError, match="expected dense string .*, found dense int64"):
        run_transform(rows, module, tmp_path / "out", apply=GOLDEN / "red")
    assert not (tmp_path / "out").exists()
