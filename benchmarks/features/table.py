"""Runs the cases, and prints a line for each."""

import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.features.cases import CASES, Case, Setup
from benchmarks.features.inputs import Inputs
from benchmarks.timing import Cost, median_cost, milliseconds, print_header, print_row, times
from benchmarks.workloads import ROWS

_MAX_ROUNDS = 5
_ENOUGH_SECONDS = 0.3


def main(batches: int, only: str) -> None:
    """The largest input has `batches` batches. The usual one is a tenth of it, and the smallest is one batch."""
    with tempfile.TemporaryDirectory() as root:
        sizes = ROWS, batches * ROWS // 10, batches * ROWS
        print_table([Inputs(Path(root, str(rows)), rows) for rows in sizes], only)


def print_table(sizes: Sequence[Inputs], only: str) -> None:
    """A cell is the speed-up (the rival's time / ours). Growth is that of our CPU time over the last two sizes."""
    print_header("through", "work", "against", *(f"{inputs.rows:,} rows" for inputs in sizes), "growth")
    for case in CASES:
        if only in f"{case.interface} {case.work}":
            rounds = [_rounds(case, inputs) for inputs in sizes]
            usual, large = (statistics.median(costs[0].cpu for costs in own) for own in rounds[-2:])
            print_row(case.interface, case.work, case.rival, *map(_cell, rounds), times(large / usual))


def _rounds(case: Case, inputs: Inputs) -> list[list[Cost]]:
    """In each round, our cost and the rival's. Only quick work is repeated."""
    setups = [case.ours, *filter(None, [case.theirs])]
    if inputs.rows <= ROWS and case.interface != "command":
        for setup in setups:
            setup(inputs)()  # which imports what it needs
    rounds: list[list[Cost]] = []
    start = time.perf_counter()
    while not rounds or (len(rounds) < _MAX_ROUNDS and time.perf_counter() - start < _ENOUGH_SECONDS):
        rounds.append([_cost(setup, inputs) for setup in setups])
    return rounds


def _cost(setup: Setup, inputs: Inputs) -> Cost:
    def now() -> tuple[float, float]:
        others = os.times()
        return time.perf_counter(), time.process_time() + others.children_user + others.children_system

    route = setup(inputs)
    before = now()
    route()
    return Cost(*(end - start for start, end in zip(before, now(), strict=True)))


def _cell(rounds: list[list[Cost]]) -> str:
    ours, *rivals = map(median_cost, zip(*rounds, strict=True))
    for theirs in rivals:
        both = f"{milliseconds(theirs.clock)} / {milliseconds(ours.clock)} ms"
        return f"{times(theirs.clock / ours.clock)} ({both}), CPU {times(theirs.cpu / ours.cpu)}"
    return f"{milliseconds(ours.clock)} ms, CPU {milliseconds(ours.cpu)} ms"
