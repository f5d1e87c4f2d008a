"""What only a process of its own shows: its memory, its imports, and what it leaves when it is killed."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parcelio
from parcelio import examples
from parcelio.files.decode.parquet_sizes import ROOM

# The cap makes a reader that is not bounded fail, rather than take the machine's memory.
COMMAND = """
import re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2500 << 20, 2500 << 20))
from _tfparcel_launcher import main
try:
    main()
finally:
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(int(peak) >> 10, "tensorflow" in sys.modules or "pandas" in sys.modules)
"""


def run(*arguments):
    """The command's exit code and errors, its peak in MiB, and whether it imported TensorFlow or pandas."""
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    peak, *heavy = done.stdout.split()[-2:]
    return done.returncode, done.stderr, int(peak), "True" in heavy


@pytest.fixture(scope="module")
def tiny_peak(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "a.csv").write_text("a\n1\n")
    return run("convert", folder / "a.csv", "-o", folder / "out")[2]


def test_the_commands_import_neither_tensorflow_nor_pandas(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n")
    for arguments in [
        ("convert", tmp_path / "a.csv", "-o", tmp_path / "b.parquet"),
        ("convert", tmp_path / "b.parquet", "-o", tmp_path / "c"),
        ("convert", tmp_path / "c", "-o", tmp_path / "d.jsonl"),
        ("infer", tmp_path),
        ("head", tmp_path),
    ]:
        code, errors, _, heavy = run(*arguments)
        assert (code, heavy) == (0, False), errors


def repeated_texts(path):
    texts = pa.DictionaryArray.from_arrays(
        np.arange(20_000, dtype=np.int32) % 5, [letter * 100_000 for letter in "abcde"]
    )
    pq.write_table(pa.table({"a": texts}), path, store_schema=False, compression="zstd", write_statistics=False)


def repeated_texts_in_lists(path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * 100_000])
    rows = pa.ListArray.from_arrays(np.maximum(np.arange(-100, 20_001, 2), 0).astype(np.int32), texts)
    pq.write_table(pa.table({"a": rows}), path, store_schema=False, write_statistics=False)


def long_lists_together(path):
    """As many values as a row group may have and be decoded in large batches, nearly all in one of those."""
    ends = np.clip(np.arange(-99_000, 1001), 0, None).astype(np.int32) * (ROOM // 16_000 - 200)
    pq.write_table(pa.table({"a": pa.ListArray.from_arrays(ends, np.zeros(ends[-1], np.int64))}), path)


def long_texts_together(path):
    texts = pa.chunked_array([pa.repeat("", 99_000), *[pa.repeat("x" * (ROOM // 1000 - 1000), 10)] * 100])
    pq.write_table(pa.table({"a": texts}), path, use_dictionary=False, write_batch_size=10, write_statistics=False)


def repeated_texts_in_arrow(path):
    table = pa.table({"a": pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * 100_000])})
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def large_records_after_small(path):
    small, large = (examples.frame(examples.encode({"a": pa.array([[b"x" * size]])}, 1)) for size in (1, 1 << 20))
    large = pa.compress(large, "zstd", asbytes=True)
    path.write_bytes(pa.compress(small.to_pybytes() * 8, "zstd", asbytes=True) + large * 1000)


def large_rows_in_a_dataset(path):
    small, large = (pa.record_batch({"a": [b"x" * size] * 8}) for size in (1, 1 << 20))
    parcelio.write([small] + [large] * 100, path)


def one_of_many_keys(path):
    path.write_text("".join(json.dumps({f"k{row * 7 % 3000}": row}) + "\n" for row in range(30_000)))


@pytest.mark.parametrize(
    "make",
    [
        repeated_texts,
        repeated_texts_in_lists,
        long_lists_together,
        long_texts_together,
        repeated_texts_in_arrow,
        large_records_after_small,
        large_rows_in_a_dataset,
        one_of_many_keys,
    ],
)
def test_memory_is_bounded_by_decoded_bytes(tmp_path, tiny_peak, make):
    make(tmp_path / "data")
    code, errors, peak, _ = run("infer", tmp_path / "data", "--json")
    assert code == 0, errors
    assert peak < tiny_peak + 400


def test_a_parquet_page_past_the_limit_is_refused_before_it_is_decoded(tmp_path, tiny_peak):
    pq.write_table(pa.table({"a": pa.repeat("x" * (1 << 20), 200)}), tmp_path / "a.parquet", use_dictionary=False)
    code, errors, peak, _ = run("head", tmp_path / "a.parquet")
    assert (code, "a page of row group 1 takes 200 MiB" in errors, peak < tiny_peak + 100) == (1, True, True)


def test_what_a_killed_conversion_left_is_removed_by_the_next(tmp_path):
    repeated_texts(tmp_path / "in.parquet")
    output = tmp_path / "out" / "rows.parquet"
    output.parent.mkdir()
    with subprocess.Popen([sys.executable, "-c", COMMAND, "convert", tmp_path / "in.parquet", "-o", output]) as process:
        while not os.listdir(output.parent) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert [name.endswith(".part") for name in os.listdir(output.parent)] == [True]
    (tmp_path / "a.csv").write_text("a\n1\n")
    assert run("convert", tmp_path / "a.csv", "-o", output)[0] == 0
    assert os.listdir(output.parent) == ["rows.parquet"]
