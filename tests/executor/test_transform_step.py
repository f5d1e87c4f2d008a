import json
import re
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import tfparcel as tp
from tfparcel import executor
from tfparcel.executor import Artifact

SPEC = executor.BeamExecutableSpec(
    python_executor_spec={"class_path": "tfparcel.executor.TransformExecutor"},
    beam_pipeline_args=["--runner=FnApiRunner"],
)
MODULE = """
import tensorflow as tf
import tensorflow_transform as tft

FEATURES = {"x": tf.io.FixedLenFeature([], tf.float32), "label": tf.io.FixedLenFeature([], tf.int64)}


def preprocessing_fn(inputs):
    return {"x": inputs["x"] - tft.min(inputs["x"]), "label": inputs["label"]}
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_as_example_gen(directory, values):
    directory.mkdir(parents=True)
    with tf.io.TFRecordWriter(str(directory / "data_tfrecord-00000-of-00001.gz"), "GZIP") as writer:
        for x in values:
            features = {
                "x": tf.train.Feature(float_list={"value": [x]}),
                "label": tf.train.Feature(int64_list={"value": [1]}),
            }
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString())


def xs(uri, split):
    return [x for batch in tp.read_dataset(f"{uri}/Split-{split}") for x in batch["x"].numpy().tolist()]


def examples(uri, splits, **custom):
    return Artifact("Examples", uri, {"split_names": json.dumps(splits)}, custom)


@pytest.fixture
def step(info, tmp_path):
    write(tmp_path / "module.py", MODULE)
    info.input_dict = {"examples": [examples(tmp_path / "in", ["train", "eval"])]}
    info.output_dict = {
        "transform_graph": [Artifact("TransformGraph", tmp_path / "graph")],
        "transformed_examples": [examples(tmp_path / "rows", [])],
    }
    info.exec_properties = {"module_file": str(tmp_path / "module.py")}
    return info


def test_the_manuals_pipeline_runs_in_tfx_and_is_recorded(ask_tfx, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "executor.md").read_text()
    for name, code in re.findall(r'(?s)```python title="(.*?)"\n(.*?)```', page):
        write(tmp_path / name, code)
    write(tmp_path / "module.py", MODULE)
    write_as_example_gen(tmp_path / "examples" / "Split-train", [10, 11, 12])
    write_as_example_gen(tmp_path / "examples" / "Split-eval", [5, 20])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFPARCEL", str(Path(sys.executable).with_name("tfparcel")))

    store = ask_tfx("run_pipeline", "pipeline.py", "root/metadata.db")

    assert [execution["last_known_state"] for execution in store["executions"]] == ["COMPLETE", "COMPLETE"]
    assert store["executions"][1]["custom_properties"]["module_file"] == {"string_value": "module.py"}
    _, graph, rows = sorted(store["artifacts"], key=lambda artifact: artifact["uri"])
    assert (graph["state"], rows["state"]) == ("LIVE", "LIVE")
    assert (xs(rows["uri"], "train"), xs(rows["uri"], "eval")) == ([0, 1, 2], [-5, 10])
    assert rows["properties"]["split_names"] == {"string_value": '["train", "eval"]'}
    recorded = rows["custom_properties"]
    assert [recorded[key]["int_value"] for key in ("rows", "rows_train", "rows_eval")] == ["5", "3", "2"]
    assert tp.spec_from_json(recorded["spec"]["string_value"]) == tp.dataset_info(f"{rows['uri']}/Split-eval").spec
    transform = tp.load_transform(graph["uri"])
    assert recorded["transform_version"] == {"string_value": transform.version}
    assert tp.spec_from_json(graph["custom_properties"]["input_spec"]["string_value"]) == transform.input_spec


def test_a_step_is_run_again_after_a_failure_and_then_applied(step, execute, run_cli, tmp_path):
    write(tmp_path / "in" / "Split-train" / "a.csv", "x;label\n10,5;1\n")
    write(tmp_path / "in" / "Split-eval" / "a.csv", "x\n7\n")
    write(tmp_path / "later" / "t.csv", "x;label\n11,5;0\n")
    write(tmp_path / "later" / "e.csv", "x\n8\n")
    patterns = json.dumps({"train": "t.*", "eval": "e.*"})
    step.input_dict["examples"].append(examples(tmp_path / "later", ["train", "eval"], custom_split_pattern=patterns))
    step.exec_properties |= {"read_options": {"decimal": ","}, "compression": "zlib"}

    done = execute(step, SPEC)
    assert done.exit_code == 1
    assert "split 'eval' and the others differ in the columns ['label']" in done.output

    write(tmp_path / "in" / "Split-eval" / "a.csv", "x;label\n7,5;1\n")
    write(tmp_path / "later" / "e.csv", "x;label\n8,5;1\n")
    step.exec_properties["splits_config"] = '{"analyze": ["train", "eval"], "transform": ["train", "eval"]}'
    done = execute(step, SPEC)
    assert done.exit_code == 0, done.output
    assert (xs(tmp_path / "rows", "train"), xs(tmp_path / "rows", "eval")) == ([3, 4], [0, 1])
    assert tp.dataset_info(tmp_path / "rows" / "Split-train").compression == "zlib"
    assert run_cli("verify", tmp_path / "rows" / "Split-train").exit_code == 0

    write(tmp_path / "new" / "Split-live" / "a.csv", "x\n9.5\n")
    step.input_dict = {
        "examples": [examples(tmp_path / "new", ["live", "other"])],
        "transform_graph": step.output_dict.pop("transform_graph"),
    }
    step.exec_properties = {"splits_config": {"transform": ["live"]}}
    done = execute(step, SPEC)
    assert done.exit_code == 0, done.output
    assert xs(tmp_path / "rows", "live") == [2]
    result = executor.ExecutorOutput.FromString(Path(step.execution_output_uri).read_bytes())
    [rows] = result.output_artifacts["transformed_examples"].artifacts
    assert (rows.properties["split_names"].string_value, rows.custom_properties["rows"].int_value) == ('["live"]', 1)


def test_as_in_tfx_analyze_alone_transforms_nothing_and_the_function_gets_its_config(step, execute, tmp_path):
    write(tmp_path / "in" / "Split-eval" / "a.csv", "x,label\n7,1\n")
    head = MODULE.partition("def ")[0]
    body = "def preprocessing_fn(inputs, custom_config):\n    return {'x': inputs['x'] * custom_config['scale']}\n"
    write(tmp_path / "module.py", head + body)
    step.exec_properties |= {"splits_config": '{"analyze": ["eval"]}', "custom_config": '{"scale": 3}'}
    done = execute(step, SPEC)
    assert done.exit_code == 0, done.output
    assert tp.load_transform(tmp_path / "graph")({"x": [2.0]})["x"].numpy().tolist() == [6]
    result = executor.ExecutorOutput.FromString(Path(step.execution_output_uri).read_bytes())
    [rows] = result.output_artifacts["transformed_examples"].artifacts
    assert (rows.properties["split_names"].string_value, list((tmp_path / "rows").iterdir())) == ("[]", [])


@pytest.mark.parametrize(
    ("where", "change", "cause"),
    [
        ("input_dict", {"examples": []}, "the input 'examples' is required"),
        ("input_dict", {"examples": [examples("in", [])]}, "has no split_names"),
        ("input_dict", {"examples": [examples("in", ["all"])]}, "has no split 'train'; its splits are ['all']"),
        ("input_dict", {"examples": [examples("in", ["train"], payload_format="FORMAT_PROTO")]}, "holds FORMAT_PROTO"),
        ("input_dict", {"transform_graph": [Artifact("TransformGraph", "old")]}, "either an output"),
        ("output_dict", {"transform_graph": []}, "either an output"),
        ("output_dict", {"transformed_examples": [Artifact("Examples")] * 2}, "must be one artifact, but is 2"),
        ("exec_properties", {"module_file": None}, "'module_file' must name a file"),
        ("exec_properties", {"splits_config": {"analyse": ["train"]}}, "keys among analyze, transform"),
        ("exec_properties", {"splits_config": {"analyze": "train"}}, "analyze must be a list"),
        ("exec_properties", {"splits_config": {"transform": ["test"]}}, "has no split 'test'"),
        ("exec_properties", {"splits_config": "{"}, "the property 'splits_config': "),
        ("exec_properties", {"read_options": {"delimiter": "ab"}}, "the property 'read_options': "),
        ("exec_properties", {"read_options": {"nulls": 1}}, "the property 'read_options': "),
        ("exec_properties", {"custom_config": "[1]"}, "the property 'custom_config': expected a dict"),
        ("exec_properties", {"compression": "zip"}, "'zip'"),
    ],
)
def test_a_wrong_step_is_refused_before_any_work(step, execute, tmp_path, where, change, cause):
    getattr(step, where).update(change)
    done = execute(step, SPEC)
    assert done.exit_code == 1
    assert cause in done.output
    assert "Traceback" not in done.output
    assert list(tmp_path.glob("graph/*")) == []
