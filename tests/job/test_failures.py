"""A job that fails says why in the user's terms, and publishes nothing."""

from pathlib import Path

import pytest
import tensorflow as tf

import tfparcel as tp
from parcelio.datasets.changes import Write
from tfparcel import datasets
from tfparcel.beam.job import run_transform

GOLDEN = Path(__file__).parent.parent / "transform" / "golden"


@pytest.fixture
def fails(run_cli, rows, tmp_path):
    def run(module, *flags, code=1):
        done = run_cli("transform", rows, "--module", module, "--output", tmp_path / "new" / "out", *flags)
        assert (done.exit_code, done.stdout) == (code, "")
        assert not (tmp_path / "new").exists()
        assert len(done.stderr.splitlines()) < 10
        assert "apache_beam" not in done.stderr
        assert "while running" not in done.stderr
        return done.stderr

    return run


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_exception_shows_the_users_line(fails, module_with):
    module = module_with('return {"y": inputs["y"]}')
    message = fails(module)
    assert f'File "{module}", line 7, in preprocessing_fn\n    return {{"y": inputs["y"]}}' in message
    assert "KeyError: 'y'\nThe inputs, from FEATURES, are: " in message


@pytest.mark.parametrize("output", ["number", "tft.scale_to_0_1(number)"], ids=["storing", "analyzing"])
def test_an_op_that_fails_on_the_data_shows_the_users_line(fails, module_with, output):
    module = module_with(f'number = tf.strings.to_number(inputs["text"])\nreturn {{"y": {output}}}')
    assert fails(module) == (
        f"error: {module} failed on the data, at:\n"
        f'  File "{module}", line 7, in preprocessing_fn\n'
        '    number = tf.strings.to_number(inputs["text"])\n'
        "StringToNumberOp could not correctly convert string: red fox\n"
    )


def test_a_check_inside_a_function_is_blamed_on_its_call(fails, module_with):
    message = fails(
        module_with("""
        @tf.function
        def check(x):
            tf.debugging.assert_positive(x, message="a debt")
        check(inputs["x"])
        return inputs
        """)
    )
    assert 'line 10, in preprocessing_fn\n    check(inputs["x"])\nassertion failed: [a debt' in message


def test_an_exception_in_the_users_own_analyzer_shows_its_line(fails, module_with):
    module = module_with("""
        import apache_beam as beam
        def total(batch):
            return [len(batch) // 0]
        analyzer = beam.ptransform_fn(lambda batches: batches | beam.Map(total))()
        (count,) = tft.experimental.ptransform_analyzer([inputs["x"]], analyzer, [tf.float32], [[]])
        return {"y": inputs["x"] / count}
        """)
    message = fails(module)
    assert "line 9, in total\n    return [len(batch) // 0]\nZeroDivisionError" in message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "must return a dict of tensors, but returns NoneType"),
        ("return {}", "returns an empty one"),
        ("return {1: inputs['x']}", "the key 1, which is not a string"),
        ("return {'y': [inputs['x']]}", "returns a list as 'y'"),
        ("return {'y': inputs['x'] > 0}", "returns 'y' as bool, but tf.Transform gives only int64, float32 and string"),
        ("return {'y': tft.mean(inputs['x'])}", "returns a scalar as 'y'"),
        ("return {'y': tf.strings.split(inputs['text']).to_tensor()}", "'y' with the shape (None, None), but only"),
        ("return {'y': tf.py_function(abs, [inputs['x']], tf.float32)}", "calls Python from the graph, at:\n  File"),
        ("return {'x': inputs['x'], 'y': inputs['x'][1:]}", "returns 2 rows of 'y' for 3 rows of input"),
        ("raise SystemExit('enough')", "SystemExit: enough"),
    ],
)
def test_what_the_function_may_not_do(fails, module_with, body, message):
    assert message in fails(module_with(body))


def test_python_is_refused_in_an_imported_function_too(fails, module_with):
    """Nothing would show that its code has changed, so the rows of the old filter would be kept."""
    module = module_with("return inputs")
    module.with_name("python_filter.py").write_text(
        "import tensorflow as tf\n"
        "def filter_fn(inputs):\n"
        "    return tf.numpy_function(lambda x: x > 0, [inputs['x']], tf.bool)\n"
    )
    module.write_text(f"{module.read_text()}\nfrom python_filter import filter_fn\n")
    assert "calls Python from the graph, in a function that it imports" in fails(module)


def test_what_the_module_must_define(fails, module_with):
    module = module_with("return inputs")
    source = module.read_text()
    module.write_text(source.replace("preprocessing_fn", "preprocess"))
    assert "does not define a function preprocessing_fn" in fails(module)
    module.write_text(source.replace("tf.float32", "tf.float64"))
    assert "FEATURES['x'] is float64, but tf.Transform takes only" in fails(module)


def test_a_bad_cell_in_a_later_file_is_named(fails, module_with, tmp_path):
    (tmp_path / "later.csv").write_text("x,text\n1,a\nabc,b\n")
    message = fails(module_with("return inputs"), tmp_path / "later.csv")
    assert message.startswith(f"error: {tmp_path}/later.csv, row 3")
    assert "column 'x'" in message
    assert "'abc'" in message


def test_no_rows_cannot_be_analyzed(fails, module_with, rows):
    rows.write_text("x,text\n")
    assert fails(module_with("return inputs")) == f"error: there are no rows to analyze in {rows}\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--", "--direct_num_worker=2"], "Beam has no argument --direct_num_worker"),
        (["--", "--direct_num_workers=two"], "invalid int value: 'two'"),
        (["--", "more.csv"], "Beam has no argument more.csv"),
        (["--", "--runner=Nonesuch"], "Nonesuch"),
        (["--apply", "elsewhere", "--analyze-only"], "--apply publishes no transform"),
        (["--keep", "0"], "--keep"),
    ],
)
def test_wrong_calls(fails, module_with, flags, message):
    assert message in fails(module_with("return inputs"), *flags, code=2)


def test_a_module_or_a_transform_is_needed(run_cli, rows, tmp_path):
    done = run_cli("transform", rows, "--output", tmp_path / "out")
    assert (done.exit_code, "Give --module, or --apply" in done.stderr) == (2, True)


def test_an_output_that_holds_something_else_is_refused_before_the_work(rows, module_with, tmp_path):
    tp.write_dataset(tf.constant([1]), tmp_path / "out")
    with pytest.raises(ValueError, match="holds a dataset, not a transform"):
        run_transform(rows, module_with("raise AssertionError"), tmp_path / "out")


def test_a_failure_leaves_the_previous_result_as_it_was(run_cli, rows, module_with, tmp_path, monkeypatch):
    output = tmp_path / "out"
    tp.publish_transform(GOLDEN / "red", output)
    tp.write_dataset(tf.constant([1]), output / "data")
    before = files_in(output)
    call = ["transform", rows, "--module", module_with("return inputs"), "--output", output, "--overwrite"]

    done = run_cli(*call, "--require-same-specs")
    assert (done.exit_code, "was not replaced" in done.stderr) == (1, True)
    assert files_in(output) == before

    def full_disk(self):
        raise OSError("No space left on device")

    monkeypatch.setattr(datasets.ShardWriter, "close", full_disk)
    done = run_cli(*call, "--verbose")
    assert done.stderr.endswith("error: No space left on device\n")
    assert "Traceback" in done.stderr
    assert files_in(output) == before


def test_a_failure_between_the_two_commits_says_what_was_published(rows, module_with, tmp_path, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(Write, "commit", full_disk)
    with pytest.raises(
        ValueError, match="the transform was published in .*, but its rows could not be committed: No sp"
    ):
        run_transform(rows, module_with("return inputs"), tmp_path / "out", data_output=tmp_path / "rows")
    assert set(tp.load_transform(tmp_path / "out").output_spec) == {"x", "text"}
    assert not (tmp_path / "rows").exists()
