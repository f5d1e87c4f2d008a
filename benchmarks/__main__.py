"""Measures tfparcel against stock TensorFlow, and prints the tables of docs/performance.md."""

import contextlib
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import click

from _tfparcel_launcher import import_tensorflow_quietly

import_tensorflow_quietly()

import tensorflow as tf

from benchmarks import (
    alternatives,
    client,
    daily_job,
    drift,
    files_in_place,
    overheads,
    planning,
    reading,
    serving,
    throughput,
    transform_job,
)
from benchmarks.throughput import Bench
from benchmarks.timing import Timing, print_header, print_row
from benchmarks.workloads import WORKLOADS, Batch
from tests.buckets.servers import ISOLATED

_Bench = TypeVar("_Bench")

_QUICK_PARTS = ("main", "calls", "memory")
_PARTS = (
    *_QUICK_PARTS,
    *("alternatives", "shapes", "files", "reading", "reading-shapes", "formats", "shuffling", "buckets"),
    *("transform", "stock-job", "job-shapes", "daily", "drift"),
    *("planning", "features", "serving", "client", "graphs"),
)
_ROOT = Path(__file__).parent.parent
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--batches", default=1024, show_default=True, help="How many batches of 1,024 rows the files hold.")
@click.option("--case", default="", help="Only the comparisons that name this text, such as shuffled or Vortex.")
@click.option("--workload", "names", multiple=True, type=click.Choice(list(WORKLOADS)), help="Only these.")
@click.option("--goodbooks", type=_FILE, help="books.csv of goodbooks-10k, for the part 'formats'.")
@click.option(
    "--taxi", type=_FILE, help="TFX's Chicago taxi data.csv, for the parts 'formats', 'job-shapes' and 'drift'."
)
@click.option("--chart", "chart_path", type=click.Path(path_type=Path), help="Where to draw the main table, as SVG.")
def main(
    parts: tuple[str, ...],
    batches: int,
    case: str,
    names: tuple[str, ...],
    goodbooks: Path | None,
    taxi: Path | None,
    chart_path: Path | None,
) -> None:
    """Runs PARTS; by default main, calls and memory. A cell is the speed-up (stock / tfparcel, for 1,024 rows)."""
    tf.get_logger().setLevel("ERROR")
    parts = parts or _QUICK_PARTS

    if "main" in parts:
        with _benches(Bench, names or ("recsys", "text", "mixed"), batches) as benches:
            speedups = _table(throughput.CASES, benches, case)
            if not case:
                _sizes(benches)
        if chart_path:
            from benchmarks import chart

            chart.draw(speedups, chart_path)
    if "alternatives" in parts:
        with _benches(Bench, names or ("recsys", "text"), batches) as benches:
            _table(alternatives.CASES, benches, case)
    if "shapes" in parts:
        with _benches(Bench, names or ("skewed", "hashed", "wide"), batches) as benches:
            _table([throughput.READ, throughput.SHUFFLE, throughput.WRITE], benches, case)
    if "files" in parts:
        with _benches(files_in_place.FilesBench, names or ("recsys", "text"), batches) as in_place:
            _table(files_in_place.CASES, in_place, case)
    if "reading" in parts:
        reading.main(reading.CASES, batches, case)
    if "reading-shapes" in parts:
        reading.main(reading.SHAPES, batches, case)
    if "formats" in parts:
        from benchmarks import formats  # Vortex and Lance start threads, which no other part should share cores with.

        tables = {name: functools.partial(formats.generated, name, batches) for name in names or ("recsys", "text")}
        files = {"taxi": taxi, "books": goodbooks}
        formats.main(
            tables | {name: functools.partial(formats.from_csv, path) for name, path in files.items() if path}, case
        )
    if "shuffling" in parts:
        from benchmarks import shuffling

        shuffling.main()
    if "buckets" in parts:
        subprocess.run([*ISOLATED, sys.executable, "-m", "benchmarks.buckets"], check=True, cwd=_ROOT)
    if "planning" in parts:
        planning.main()
    if "features" in parts:
        from benchmarks.features import table  # It imports Polars and deltalake, which start threads too.

        table.main(batches, case)
    if "calls" in parts:
        overheads.calls()
    if "memory" in parts:
        overheads.memory()
    if "transform" in parts or "stock-job" in parts:
        transform_job.main(stock="stock-job" in parts)
    if "job-shapes" in parts:
        transform_job.shapes(taxi)
    if "serving" in parts:
        serving.requests()
        serving.exports()
        serving.client_import()
    if "client" in parts:
        client.main()
    if "graphs" in parts:
        subprocess.run([sys.executable, "-m", "benchmarks.graphs"], check=True, cwd=_ROOT)
    if "drift" in parts:
        drift.main(taxi)
    if "daily" in parts:
        daily_job.main()


@contextlib.contextmanager
def _benches(
    make: Callable[[Callable[..., Batch], int, Path], _Bench], names: tuple[str, ...], batches: int
) -> Iterator[dict[str, _Bench]]:
    with tempfile.TemporaryDirectory() as root:
        yield {name: make(WORKLOADS[name], batches, Path(tempfile.mkdtemp(dir=root))) for name in names}


def _table(
    cases: Sequence[tuple[str, str, Callable[[_Bench], Timing]]], benches: dict[str, _Bench], only: str
) -> dict[str, dict[str, float]]:
    """Prints it, and returns the speed-ups by workload and case."""
    print_header("work", "against", *(f"`{name}`" for name in benches))
    speedups: dict[str, dict[str, float]] = {name: {} for name in benches}
    for work, stock, measure in cases:
        if only not in f"{work} {stock}":
            continue
        timings = {name: measure(bench) for name, bench in benches.items()}
        print_row(work, stock, *(timing.with_cpu for timing in timings.values()))
        for name, timing in timings.items():
            speedups[name][f"{work}\nagainst {stock}"] = timing.speedup
    return speedups


def _sizes(benches: dict[str, Bench]) -> None:
    sizes = {name: alternatives.bytes_a_row(bench) for name, bench in benches.items()}
    print_header("bytes a row", *next(iter(sizes.values())))
    for name, by_format in sizes.items():
        print_row(f"`{name}`", *(f"{size:,.0f}" for size in by_format.values()))


main()
