"""parcelio against other formats: size, batches from a warm and a cold page cache, and single rows."""

import ctypes
import functools
import mmap
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import tfparcel as tp
from benchmarks.rivals import FORMATS, OURS, Scan, Stored, Take
from benchmarks.timing import Cost, flush, median_cost, milliseconds, print_header, print_row, take_turns, times
from benchmarks.workloads import ROWS, WORKLOADS

_ROUNDS = 7
_BATCHES_A_TURN = 64  # at least
Figures = dict[str, dict[str, float]]  # By measure, and then by format.


def generated(name: str, batches: int) -> pa.Table:
    """No two of its batches are the same, which a format with a large dictionary would profit from."""
    parts = [tp.to_arrow(WORKLOADS[name](seed=seed)) for seed in range(batches)]
    return pa.Table.from_batches(parts).replace_schema_metadata().combine_chunks()


def from_csv(path: Path) -> pa.Table:
    """Every column, with 0 or "" for an empty cell."""
    table = pyarrow.csv.read_csv(path)
    columns = [column.fill_null("" if pa.types.is_string(column.type) else 0) for column in table.columns]
    return pa.table(columns, table.column_names).combine_chunks()


def main(tables: dict[str, Callable[[], pa.Table]], only: str) -> None:
    """Against the rivals whose names hold the text `only`."""
    formats = [name for name in FORMATS if name == OURS or only in name]
    figures = {name: _measure(make(), formats) for name, make in tables.items()}
    for measure in next(iter(figures.values())):
        print_header(measure, *(f"`{name}`" for name in tables))
        columns = [by_measure[measure] for by_measure in figures.values()]
        show = "{:.1f}".format if measure.startswith("bytes") else milliseconds
        for name in columns[0]:
            print_row(name, *(show(column[name]) for column in columns))
        if len(columns[0]) > 1:
            leads = [min(value for name, value in column.items() if name != OURS) / column[OURS] for column in columns]
            print_row("the best rival, over parcelio", *map(times, leads))


def _measure(table: pa.Table, formats: list[str]) -> Figures:
    """No step leaves a file open, which would stay in the page cache, or share its lock with the next reader."""
    with tempfile.TemporaryDirectory() as root:
        stored = {name: FORMATS[name](table, Path(tempfile.mkdtemp(dir=root))) for name in formats}
        flush(Path(root))
        for each in stored.values():
            _check(each, table)
        loops = {name: [functools.partial(_loop, scan) for scan in each.scans] for name, each in stored.items()}
        batches = len(table) / ROWS
        warm = _best(loops, units=batches, calls=max(1, int(_BATCHES_A_TURN // batches)))
        cold = _best(loops, units=batches, rounds=3, prepare=lambda: _evict(Path(root)))
        first = _best({name: [functools.partial(_first, scan) for scan in each.scans] for name, each in stored.items()})
        one, many = (_best(_takers(stored, len(table), rows), calls=calls) for rows, calls in ((1, 30), (ROWS, 1)))
        return {
            "bytes a row": {name: each.size / len(table) for name, each in stored.items()},
            "batches, CPU ms": {name: cost.cpu for name, cost in warm.items()},
            "batches, ms": {name: cost.clock for name, cost in warm.items()},
            "first batch, ms": {name: cost.clock for name, cost in first.items()},
            "batches, cold, ms": {name: cost.clock for name, cost in cold.items()},
            "`take` of 1 row, ms": {name: cost.clock for name, cost in one.items()},
            "`take` of 1,024, ms": {name: cost.clock for name, cost in many.items()},
            "the first `take` of 1,024, ms": _first_takes(stored, len(table)),
        }


def _best(routes: dict[str, list[Any]], rounds: int = _ROUNDS, **options: Any) -> dict[str, Cost]:
    """For each format, the least time by the clock and the least of the processor, whichever settings give them.

    A short route takes two turns in a row, of which the second counts. Otherwise only a format with several settings
    would find its own code in the processor's caches.
    """
    turns = 2 if options.get("units", 1) < _BATCHES_A_TURN else 1
    in_turn = [route for each in routes.values() for route in each for _ in range(turns)]
    costs = map(median_cost, take_turns(in_turn, rounds=rounds, **options)[turns - 1 :: turns])
    return {name: Cost(*map(min, zip(*(next(costs) for _ in each), strict=True))) for name, each in routes.items()}


def _evict(root: Path) -> None:
    """Empties the page cache of the files. The kernel says nothing if it keeps one, as it does one that is mapped."""
    flush(root, forget=True)
    for path in root.rglob("*"):
        if path.is_file() and path.stat().st_size:
            content = np.memmap(path, mode="r")
            cached = np.ones(-(-len(content) // mmap.PAGESIZE), np.uint8)
            ctypes.CDLL(None).mincore(content.ctypes, ctypes.c_size_t(len(content)), cached.ctypes)
            if np.mean(cached & 1) > 0.5:
                raise RuntimeError(f"{path} stays in the page cache: it is still mapped, or TMPDIR is not on a disk")


def _takers(stored: dict[str, Stored], total: int, rows: int, seed: int = 0) -> dict[str, list[Any]]:
    """Each opens its files now. All formats get the same rows."""

    def take_new_rows(take: Take, rng: np.random.Generator) -> None:
        take(np.sort(rng.choice(total, rows, replace=False)))

    return {
        name: [functools.partial(take_new_rows, each.open_take(), np.random.default_rng(seed))]
        for name, each in stored.items()
        if each.open_take
    }


def _first_takes(stored: dict[str, Stored], total: int) -> dict[str, float]:
    """From files that have just been opened: parcelio reads a whole block the first time, and less from then on."""
    rounds = [
        {name: timeit.timeit(take, number=1) for name, (take,) in _takers(stored, total, ROWS, seed).items()}
        for seed in range(3)
    ]
    return {name: statistics.median(seconds[name] for seconds in rounds) for name in rounds[0]}


def _first(scan: Scan) -> None:
    next(iter(scan()))


def _loop(scan: Scan) -> None:
    """Views numbers and the offsets of lists as NumPy. Strings stay in Arrow."""
    for batch in scan():
        for column in batch.columns:
            if isinstance(column, pa.LargeListArray | pa.ListArray):
                column.offsets.to_numpy()
                column = column.values
            if isinstance(column, pa.NumericArray):
                column.to_numpy()


def _check(stored: Stored, table: pa.Table) -> None:
    def assert_equal(found: pa.Table, expected: pa.Table) -> None:
        assert found.select(table.column_names).cast(table.schema).equals(expected), stored.directory

    assert_equal(pa.Table.from_batches(list(stored.scans[0]())), table)
    if stored.open_take:
        take, rows = stored.open_take(), np.arange(0, len(table), 997)
        for _ in range(2):
            assert_equal(pa.table(take(rows)), table.take(rows))
