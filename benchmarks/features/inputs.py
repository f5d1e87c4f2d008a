"""A shop's orders in every form that a feature takes. Each form is made when it is first asked for."""

import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import deltalake
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parcelio
from benchmarks.processes import run
from parcelio.files.convert.conversion import convert

MODULE = Path(__file__).parent.parent / "jobs" / "orders_module.py"
PARTITION_ROWS = 2500  # so that the largest input has over a year of days


def orders(rows: int, seed: int = 0) -> pa.Table:
    """Strings, free text, lists, floats with gaps and times. The users are half as many as the rows."""
    random = np.random.default_rng(seed)

    def tokens(prefix: str, distinct: int, count: int) -> pa.Array:
        numbers = pa.array((distinct * random.random(count) ** 3).astype(np.int64))
        return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")

    def lists(longest: int, items: Callable[[int], pa.Array]) -> pa.Array:
        ends = np.concatenate([[0], np.cumsum(random.integers(1, longest + 1, rows))])
        return pa.ListArray.from_arrays(ends.astype(np.int32), items(ends[-1]))

    columns = {
        "id": seed * rows + np.arange(rows),
        "time": (1_770_000_000 + np.sort(random.integers(0, 86_400, rows))).astype("M8[s]").astype("M8[us]"),
        "user": tokens("user", rows // 2, rows),
        "country": tokens("country", 50, rows),
        "query": pc.binary_join(lists(6, functools.partial(tokens, "word", 30_000)), " "),
        "price": random.lognormal(3, 1, rows).round(2),
        "rating": pa.array(random.integers(2, 11, rows) / 2, mask=random.random(rows) < 0.3),
        "bought": random.random(rows) < 0.1,
        "seen": lists(9, functools.partial(tokens, "item", 20_000)),
        "seconds": lists(5, lambda count: pa.array(random.exponential(30, count).astype(np.float32))),
    }
    return pa.table(columns)


class Inputs:
    """The orders of one size, in `folder`."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.folder, self.rows = folder, rows
        folder.mkdir(exist_ok=True)

    @functools.cached_property
    def table(self) -> pa.Table:
        return orders(self.rows)

    def __getitem__(self, name: str) -> Path:
        """The path of one of `_FORMS`."""
        if not (path := self.folder / name).exists():
            _FORMS[name](self, path)
        return path

    def scratch(self, copy_of: str | None = None) -> Path:
        """A path to write to, with nothing there or with a copy of a form."""
        shutil.rmtree(folder := self.folder / "scratch", ignore_errors=True)
        folder.mkdir()
        if copy_of:
            shutil.copytree(self[copy_of], folder / "output")
        return folder / "output"


def job(lake: Path, output: Path, *flags: str | Path) -> list[str | Path]:
    return ["tfparcel", "transform", lake, "--module", MODULE, "--output", output, *flags]


def _partitions(inputs: Inputs, path: Path) -> None:
    for day, batch in enumerate(inputs.table.to_batches(PARTITION_ROWS)):
        parcelio.write(batch, path, f"day={day}")
    parcelio.write(inputs.table[:PARTITION_ROWS], path, "day=0")  # so that there is a version to go back to


def _delta(inputs: Inputs, path: Path) -> None:
    table = inputs.table.append_column("day", pa.array(np.arange(inputs.rows) // PARTITION_ROWS))
    deltalake.write_deltalake(path, table, partition_by="day")
    deltalake.write_deltalake(path, table[:PARTITION_ROWS], mode="overwrite", predicate="day = 0")


def _lake(inputs: Inputs, path: Path) -> None:
    for day, table in enumerate([inputs.table, orders(inputs.rows // 10, seed=1)], 1):
        os.makedirs(path / f"day={day}")
        pq.write_table(table, path / f"day={day}" / "0.parquet", row_group_size=100_000)


def _next_day(inputs: Inputs, path: Path) -> None:
    shutil.copytree(inputs["shop"], path)
    run(*job(inputs["lake"], path, "--window", "2"))


_FORMS: dict[str, Callable[[Inputs, Path], object]] = {
    "rows.parquet": lambda inputs, path: pq.write_table(inputs.table, path, row_group_size=100_000),
    "rows.csv": lambda inputs, path: pl.DataFrame(inputs.table).drop("seen", "seconds").write_csv(path),
    "rows.jsonl": lambda inputs, path: pl.DataFrame(inputs.table).write_ndjson(path),
    "rows.tfrecord": lambda inputs, path: convert(inputs["dataset"], path, allow_rounding=True),
    "dataset": lambda inputs, path: parcelio.write(inputs.table, path),
    "partitions": _partitions,
    "delta": _delta,
    "lake": _lake,  # all the orders as one day, and a tenth as many as the next
    "shop": lambda inputs, path: run(*job(inputs["lake"], path, "--window", "2", "--where", "day=1")),
    "next shop": _next_day,
}
