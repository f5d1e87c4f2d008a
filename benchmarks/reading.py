"""`read_files` of Parquet, CSV, JSON Lines and SequenceExample, each against the fastest way to do without it."""

import functools
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import tensorflow as tf

import tfparcel as tp
from benchmarks import job_inputs
from benchmarks.timing import (
    Route,
    Timing,
    check_equal,
    compare,
    compare_passes,
    drain,
    flush,
    print_header,
    print_row,
    take_turns,
)
from benchmarks.workloads import ROWS
from parcelio import examples

_ROW_GROUP = 100_000
_FILES = 4
_BUFFER_BYTES = 4 << 20
_ROUNDS = 5
_CONTEXT = {"user": tf.io.FixedLenFeature([], tf.int64), "label": tf.io.FixedLenFeature([], tf.int64)}
_STEPS = {
    "item": tf.io.FixedLenSequenceFeature([], tf.int64),
    "seconds": tf.io.FixedLenSequenceFeature([], tf.float32),
    "action": tf.io.RaggedFeature(tf.string),
}

_clicks = functools.cache(job_inputs.clicks)


def _features_of(table: pa.Table) -> dict[str, Any]:
    """A number with gaps is a float with a default, as the counts of a click log are."""

    def feature(column: pa.ChunkedArray) -> Any:
        if pa.types.is_list(column.type):
            return tf.io.RaggedFeature(tf.int64)
        if column.type == pa.string():
            return tf.io.FixedLenFeature([], tf.string)
        if column.null_count or pa.types.is_floating(column.type):
            return tf.io.FixedLenFeature([], tf.float32, 0)
        return tf.io.FixedLenFeature([], tf.int64)

    return {name: feature(table[name]) for name in table.column_names}


def _fastest(routes: Sequence[Route]) -> int:
    return int(np.argmin([cost.clock for (cost,) in take_turns(routes, rounds=1)]))


def _against_stock(stock: Sequence[tf.data.Dataset], ours: tf.data.Dataset, rows: int) -> Timing:
    """The first of `stock` gives the rows in order."""
    check_equal(list(ours.take(3)), list(stock[0].take(3)))
    best = stock[_fastest([drain(each.take(200)) for each in stock])]
    return compare_passes(best, ours, rows // ROWS, rounds=_ROUNDS)


def _against_arrow(decoders: Sequence[Route], path: Path, table: pa.Table, *, shuffle: bool = False) -> Timing:
    """Against the fastest of `decoders`, followed by a pass over a dataset of the same rows."""
    features = _features_of(table)
    tp.write_dataset(tp.read_files(path, features), path.with_name("dataset"))
    flush(path.parent)
    for name, found in next(iter(tp.read_files(path, features))).items():
        expected = table[name][:ROWS]
        expected = pc.list_flatten(expected) if isinstance(found, tf.RaggedTensor) else expected
        expected = expected.cast(pa.binary()) if found.dtype == tf.string else expected.fill_null(0)
        np.testing.assert_array_equal(getattr(found, "values", found), expected)
    ours = tp.read_files(path, features, shuffle=shuffle)
    stored = tp.read_dataset(path.with_name("dataset"), ROWS, shuffle=shuffle)
    decode = decoders[_fastest(decoders)]

    def both(dataset: tf.data.Dataset) -> Route:
        read = drain(dataset)
        return lambda: (decode(), read())[1]

    first = compare(both(stored.take(1)), drain(ours.take(1)), rounds=_ROUNDS)
    whole = compare(both(stored), drain(ours), units=len(table) // ROWS, rounds=_ROUNDS)
    return whole._replace(first_batch=(first.stock_seconds, first.our_seconds))


def _parquet(
    make: Callable[[int], pa.Table],
    rows: int,
    directory: Path,
    *,
    shuffle: bool = False,
    plain: bool = False,
    group: int = _ROW_GROUP,
) -> Timing:
    """If `plain`, `read_table` has its defaults. Else it may keep strings as dictionaries, if that is faster."""
    table, path = make(rows), directory / "rows.parquet"
    pq.write_table(table, path, row_group_size=group)
    decoders = [functools.partial(pq.read_table, path, read_dictionary=names) for names in (None, table.column_names)]
    return _against_arrow(decoders[:1] if plain else decoders, path, table, shuffle=shuffle)


def _json_lines(rows: int, directory: Path) -> Timing:
    table, path = _clicks(rows), directory / "rows.jsonl"
    with path.open("w") as file:
        for batch in table.to_batches(ROWS):
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
    options = pyarrow.json.ParseOptions(explicit_schema=table.schema)
    return _against_arrow([lambda: pyarrow.json.read_json(path, parse_options=options)], path, table)


def _csv(rows: int, directory: Path) -> Timing:
    table, path = _clicks(rows), directory / "rows.csv"
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    flush(directory)
    features = _features_of(table)
    defaults = [tf.constant([] if one.default_value is None else [0], one.dtype) for one in features.values()]

    def parse(lines: tf.Tensor) -> dict[str, tf.Tensor]:
        return dict(zip(features, tf.io.decode_csv(lines, defaults, use_quote_delim=False), strict=True))

    lines = tf.data.TextLineDataset(str(path), buffer_size=_BUFFER_BYTES).skip(1).batch(ROWS)
    stock = [each.map(parse, num_parallel_calls=tf.data.AUTOTUNE) for each in (lines, lines.prefetch(4))]
    return _against_stock(stock, tp.read_files(path, features), rows)


def _sequences(rows: int, directory: Path) -> Timing:
    paths = [str(directory / f"{number}.tfrecord") for number in range(_FILES)]
    for seed, path in enumerate(paths):
        Path(path).write_bytes(examples.frame(_sessions(rows // _FILES, seed)))
    flush(directory)
    stock = [
        tf.data.TFRecordDataset(paths, buffer_size=_BUFFER_BYTES, num_parallel_reads=readers)
        .batch(ROWS)
        .map(lambda data: tf.io.parse_sequence_example(data, _CONTEXT, _STEPS), num_parallel_calls=tf.data.AUTOTUNE)
        for readers in (None, _FILES)
    ]
    return _against_stock(stock, tp.read_files(paths, _CONTEXT, sequence_features=_STEPS), rows)


def _sessions(rows: int, seed: int) -> pa.Array:
    """SequenceExamples of 1 to 20 steps. They are joined from their parts, which protobuf would take minutes for."""
    random = np.random.default_rng(seed)
    varints = pa.array(tf.train.Int64List(value=[size]).SerializeToString()[2:] for size in range(4096))

    def field(number: int, *parts: Any) -> pa.Array:
        content = pc.binary_join_element_wise(*parts, b"")
        return pc.binary_join_element_wise(
            bytes([number << 3 | 2]), varints.take(pc.binary_length(content)), content, b""
        )

    choices = {
        "item": [{"int64_list": {"value": [item]}} for item in random.integers(10**7, size=10_000).tolist()],
        "seconds": [{"float_list": {"value": [time]}} for time in random.exponential(30, 10_000).tolist()],
        "action": [{"bytes_list": {"value": [action]}} for action in (b"view", b"click", b"add_to_cart", b"buy")],
    }
    ends = np.concatenate([[0], np.cumsum(random.integers(1, 21, rows))]).astype(np.int32)
    entries = []
    for key, features in choices.items():
        steps = field(1, pa.array(tf.train.Feature(**each).SerializeToString() for each in features))
        lists = pa.ListArray.from_arrays(ends, steps.take(random.integers(len(steps), size=ends[-1])))
        entries.append(field(1, field(1, pa.repeat(key.encode(), rows)), field(2, pc.binary_join(lists, b""))))
    context = {"user": random.integers(2**40, size=rows), "label": random.integers(2, size=rows)}
    one_each = np.arange(rows + 1, dtype=np.int32)
    encoded = examples.encode({key: pa.ListArray.from_arrays(one_each, each) for key, each in context.items()}, rows)
    return pc.binary_join_element_wise(encoded.cast(pa.binary()), field(2, *entries), b"")


_BOTH = "`read_table`, plus `read_dataset`"
# What is read, what it is measured against, and how, given the rows and a folder.
Case = tuple[str, str, Callable[[int, Path], Timing]]
CASES: list[Case] = [
    ("the click log as Parquet", _BOTH, functools.partial(_parquet, _clicks)),
    ("the click log as Parquet", f"{_BOTH}, with defaults", functools.partial(_parquet, _clicks, plain=True)),
    ("the click log as CSV", "`TextLineDataset` and `decode_csv`", _csv),
    ("SequenceExample", "`TFRecordDataset` and `parse_sequence_example`", _sequences),
]
SHAPES: list[Case] = [
    ("the click log as Parquet, shuffled", _BOTH, functools.partial(_parquet, _clicks, shuffle=True)),
    ("4 lists of ids as Parquet", _BOTH, functools.partial(_parquet, job_inputs.lists)),
    ("the same in one row group", _BOTH, functools.partial(_parquet, job_inputs.lists, group=1 << 20)),
    ("text as Parquet", _BOTH, functools.partial(_parquet, job_inputs.text)),
    ("500 floats as Parquet, a tenth as many rows", _BOTH, lambda rows, to: _parquet(job_inputs.wide, rows // 10, to)),
    (
        "the click log as JSON Lines, a tenth as many rows",
        "`read_json`, plus `read_dataset`",
        lambda rows, to: _json_lines(rows // 10, to),
    ),
]


def main(cases: Sequence[Case], batches: int, only: str) -> None:
    print_header("`read_files` of", "against", "speed-up")
    for work, stock, measure in cases:
        if only in f"{work} {stock}":
            with tempfile.TemporaryDirectory() as directory:
                print_row(work, stock, measure(batches * ROWS, Path(directory)).with_cpu)
