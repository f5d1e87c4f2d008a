"""Each feature through each interface, with the best plain rival if there is one."""

import collections
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf
from deltalake import DeltaTable, write_deltalake

import parcelio
import tfparcel as tp
from benchmarks.features.inputs import MODULE, PARTITION_ROWS, Inputs, job
from benchmarks.timing import Route, drain
from benchmarks.workloads import ROWS
from parcelio import stats
from parcelio.maintenance import Upkeep
from tfparcel.files import load_module
from tfparcel.keras import Embedding

Setup = Callable[[Inputs], Route]  # does what is not timed, and returns what is


class Case(NamedTuple):
    interface: str
    work: str
    ours: Setup
    rival: str = ""
    theirs: Setup | None = None


def _process(program: str, *arguments: object) -> Route:
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _tfparcel(command: str, form: str, *rest: object, changes: bool = False) -> Setup:
    return lambda inputs: _process("tfparcel", command, inputs.scratch(form) if changes else inputs[form], *rest)


def _convert(form: str, to: str, *flags: object) -> Setup:
    return lambda inputs: _process("tfparcel", "convert", inputs[form], "-o", inputs.scratch(), "--to", to, *flags)


def _duckdb(query: str, form: str) -> Setup:
    code = "import sys, duckdb; duckdb.sql(sys.argv[1]).fetchall()"
    return lambda inputs: _process("python", "-c", code, query.format(inputs[form]))


def _polars(form: str, sink: str) -> Setup:
    scan = {"rows.csv": "csv", "rows.jsonl": "ndjson", "rows.parquet": "parquet"}[form]
    code = f"import sys, polars; polars.scan_{scan}(sys.argv[1]).sink_{sink}(sys.argv[2])"
    return lambda inputs: _process("python", "-c", code, inputs[form], inputs.scratch())


def _consume(items: Iterable[object]) -> None:
    collections.deque(items, maxlen=0)


def _on(form: str, work: Callable[[Path], object], changes: bool = False) -> Setup:
    return lambda inputs: partial(work, inputs.scratch(form) if changes else inputs[form])


def _read(form: str) -> Setup:
    return _on(form, lambda path: _consume(parcelio.read_files(path, on_note=lambda note: None)))


def _each(batches: Callable[[Inputs], Iterable[Any]], work: Callable[[Any], object]) -> Setup:
    return lambda inputs: partial(lambda held: _consume(map(work, held)), list(batches(inputs)))


def _arrow(inputs: Inputs) -> list[pa.RecordBatch]:
    return list(inputs.table.select(["user", "price", "seen", "seconds"]).to_batches(ROWS))


def _raw(inputs: Inputs) -> tf.data.Dataset:
    return tp.read_files(inputs["rows.parquet"], load_module(str(MODULE)).features, ROWS)


def _with_day(inputs: Inputs) -> pa.Table:
    table = inputs.table[:PARTITION_ROWS]
    return table.append_column("day", pa.array(np.full(len(table), -1)))


def _delete_from_delta(path: Path) -> None:
    (table := DeltaTable(path)).delete("user = 'user300'")
    _vacuum(table)


def _vacuum(table: DeltaTable) -> None:
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)


def _load_weights(embedding: Callable[[Path], keras.Layer], inputs: Inputs) -> Route:
    """Yesterday's table of users and Adam's state, into today's model."""

    def model_of(shop: Path) -> keras.Model:
        model = keras.Sequential([keras.Input((), dtype="int64"), embedding(shop)])
        model.compile("adam", "mse")
        model.optimizer.build(model.trainable_variables)
        return model

    yesterday, today = model_of(inputs["shop"]), model_of(inputs["next shop"])
    yesterday.save_weights(path := inputs.scratch().with_suffix(".weights.h5"))
    return partial(today.load_weights, path)


def _stock_embedding(shop: Path) -> keras.Layer:
    return keras.layers.Embedding(tp.load_transform(shop).stable_vocabularies["users"].num_ids, 16)


def _export(inputs: Inputs) -> Route:
    transform = tp.load_transform(inputs["shop"])
    return partial(tp.export, transform, inputs.scratch(), transform.input_spec)


def _load_stock(shop: Path) -> Any:
    return tf.saved_model.load(str(shop / "transform_fn"))


def _apply(load: Callable[[Path], Any], inputs: Inputs) -> Route:
    function, batches = load(inputs["shop"]), list(_raw(inputs))
    function(batches[0])
    return lambda: _consume(map(function, batches))


def _lists(inputs: Inputs) -> list[tf.RaggedTensor]:
    return [tp.from_arrow(batch.select(["seconds"]))["seconds"] for batch in _arrow(inputs)]


def _pad(pad: Callable[[tf.RaggedTensor], tf.Tensor], inputs: Inputs) -> Route:
    function, batches = tf.function(pad, reduce_retracing=True), _lists(inputs)
    _consume(map(function, [*batches[:2], batches[-1]]))
    return lambda: _consume(map(function, batches))


_command, _parcelio, _tp = (partial(Case, interface) for interface in ("command", "parcelio", "tfparcel"))
_TEXT = {"CSV": "rows.csv", "JSON Lines": "rows.jsonl"}
_FILES = {**_TEXT, "Parquet": "rows.parquet"}
_SCAN = "describe from read_{}('{{}}', sample_size = -1)"
_READERS: dict[str, Callable[[Path], object]] = {
    "rows.csv": pl.read_csv,
    "rows.jsonl": pl.read_ndjson,
    "rows.parquet": pl.read_parquet,
}
_SUMMARIZE = _duckdb("summarize from '{}'", "rows.parquet")

# fmt: off
CASES = [
    _command("`infer` of CSV", _tfparcel("infer", "rows.csv"), "DuckDB", _duckdb(_SCAN.format("csv"), "rows.csv")),
    _command("`infer` of JSON Lines", _tfparcel("infer", "rows.jsonl"),
             "DuckDB", _duckdb(_SCAN.format("json"), "rows.jsonl")),
    _command("`infer` of Parquet", _tfparcel("infer", "rows.parquet"), "DuckDB's `summarize`", _SUMMARIZE),
    *(_command(f"`convert` from {name}", _convert(form, "dataset"), "Polars, to Parquet", _polars(form, "parquet"))
      for name, form in _FILES.items()),
    _command("`convert` from TFRecord", _convert("rows.tfrecord", "dataset")),
    _command("`convert --module`", _convert("rows.parquet", "dataset", "--module", MODULE, "--allow-rounding")),
    _command("`convert` to Parquet", _convert("dataset", "parquet"), "Polars", _polars("rows.parquet", "parquet")),
    _command("`convert` to JSON Lines", _convert("dataset", "jsonl"), "Polars", _polars("rows.parquet", "ndjson")),
    _command("`convert` to TFRecord", _convert("dataset", "tfrecord", "--allow-rounding")),
    _command("`head`", _tfparcel("head", "rows.parquet"), "DuckDB", _duckdb("from '{}' limit 10", "rows.parquet")),
    _command("`stats`", _tfparcel("stats", "rows.parquet"), "DuckDB's `summarize`", _SUMMARIZE),
    _command("`stats --against`", lambda inputs: _tfparcel("stats", "dataset", "--against", inputs["dataset"])(inputs)),
    _command("`inspect` of partitions", _tfparcel("inspect", "partitions")),
    _command("`verify` of partitions", _tfparcel("verify", "partitions")),
    _command("`transform` of a day beside the orders", lambda inputs: _process(
        *job(inputs["lake"], inputs.scratch("shop"), "--window", "2"))),
    _command("`verify` of a job's output", _tfparcel("verify", "next shop")),
    _command("`rollback` of a job's output", _tfparcel("rollback", "next shop", changes=True)),

    *(_parcelio(f"`read_files` of {name}", _read(form), "Polars", _on(form, _READERS[form]))
      for name, form in _FILES.items()),
    _parcelio("`read_files` of TFRecord", _read("rows.tfrecord")),
    _parcelio("`write`", lambda inputs: partial(parcelio.write, inputs.table, inputs.scratch()),
              "pyarrow, to Parquet", lambda inputs: partial(pq.write_table, inputs.table, inputs.scratch())),
    _parcelio("`to_numpy`, padded", _each(_arrow, partial(parcelio.to_numpy, pad=0))),
    _parcelio("`Summary.add`", _each(_arrow, stats.Summary().add)),
    _parcelio("reading all partitions", _on("partitions", lambda path: _consume(parcelio.open(path).batches())),
              "deltalake", _on("delta", lambda path: DeltaTable(path).to_pyarrow_table())),
    _parcelio("`write` of one more partition",
              lambda inputs: partial(parcelio.write, inputs.table[:PARTITION_ROWS], inputs.scratch("partitions"), "x"),
              "deltalake",
              lambda inputs: partial(write_deltalake, inputs.scratch("delta"), _with_day(inputs), mode="append")),
    _parcelio("`drop_partitions`", _on("partitions", lambda path: parcelio.drop_partitions(path, ["day=0"]), True),
              "deltalake", _on("delta", lambda path: DeltaTable(path).delete("day = 0"), True)),
    _parcelio("`delete_rows`, with a purge",
              _on("partitions", lambda path: parcelio.delete_rows(path, "user", ["user300"], purge=True), True),
              "deltalake", _on("delta", _delete_from_delta, True)),
    _parcelio("`tag`", _on("partitions", lambda path: parcelio.tag(path, "run"), True)),
    _parcelio("rolling back", _on("partitions", lambda path: Upkeep(path).rollback(), True),
              "deltalake", _on("delta", lambda path: DeltaTable(path).restore(0), True)),
    _parcelio("pruning", _on("partitions", lambda path: Upkeep(path).prune(1), True),
              "deltalake", _on("delta", lambda path: _vacuum(DeltaTable(path)), True)),
    _parcelio("`vocabulary`", _on("next shop", lambda path: parcelio.vocabulary(path, "users"))),

    _tp("`from_arrow`", _each(_arrow, tp.from_arrow)),
    _tp("`to_arrow`", _each(lambda inputs: map(tp.from_arrow, _arrow(inputs)), tp.to_arrow)),
    _tp("`read_files` of JSON Lines",
        _on("rows.jsonl", lambda path: drain(tp.read_files(path, load_module(str(MODULE)).features, ROWS))()),
        "Polars", _on("rows.jsonl", pl.read_ndjson)),
    _tp("`pad`, keeping the last", partial(_pad, lambda lists: tp.pad(lists, 3, keep="last")),
        "a slice and `to_tensor`", partial(_pad, lambda lists: lists[:, -3:].to_tensor(shape=[None, 3]))),
    _tp("`load_transform`", _on("shop", tp.load_transform), "`saved_model.load`", _on("shop", _load_stock)),
    _tp("applying a transform", partial(_apply, tp.load_transform),
        "its stock function", partial(_apply, lambda shop: _load_stock(shop).transform_fn)),
    _tp("`publish_transform`", lambda inputs: partial(tp.publish_transform, inputs["shop"], inputs.scratch()),
        "`copytree`", lambda inputs: partial(shutil.copytree, inputs["shop"] / "transform_fn", inputs.scratch())),
    _tp("`export` of a transform", _export),
    _tp("`load_weights` that follow tokens", partial(_load_weights, lambda shop: Embedding(shop, "users", 16)),
        "Keras's own", partial(_load_weights, _stock_embedding)),
    _tp("`delete_rows` of a job's output, with a purge",
        _on("next shop", lambda path: tp.delete_rows(path, "user", ["user300"], purge=True), True)),
]
# fmt: on
