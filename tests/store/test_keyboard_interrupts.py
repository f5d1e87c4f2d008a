"""KeyboardInterrupt at a bytecode of the store's own code. TFPARCEL_INTERRUPT_STEP=1 tries every one."""

import datetime
import gc
import inspect
import itertools
import os
import shutil
import sys

import pytest

import parcelio
from datasets.stored import put, users
from parcelio import kinds
from parcelio.datasets.verifying import version_problems
from parcelio.maintenance import Upkeep

pytestmark = [pytest.mark.usefixtures("no_syncs"), pytest.mark.filterwarnings("ignore::ResourceWarning")]

STEP = int(os.environ.get("TFPARCEL_INTERRUPT_STEP", "149"))
TRACED = (os.path.dirname(parcelio.store.__file__), parcelio.fs.local.__file__)
OLD = [1, 2, 3]

# name: (the action, the rows after it)
ACTIONS = {
    "whole": (lambda path: put(path, 9, overwrite=True, keep=1), [9]),
    "partition": (lambda path: put(path, 9, partition="b", keep=1), [1, 2, 9]),
    "purge": (lambda path: parcelio.delete_rows(path, "user", 2, purge=True), [1, 3]),
    "rollback": (lambda path: Upkeep(path).rollback(), [1, 2]),
    "open": (parcelio.open, OLD),
}


def interrupted(action, index):
    """Raises at the bytecode with that index among the distinct ones that run. Returns whether there was one."""
    seen, caught = set(), []

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(TRACED):
            return None
        frame.f_trace_opcodes = True
        # One with no line is the compiler's own, as where a generator is closed. Python handles no signal there.
        if event == "opcode" and frame.f_lineno is not None:
            seen.add((frame.f_code, frame.f_lasti))
            if len(seen) > index:
                raise KeyboardInterrupt  # which also ends the tracing
        return trace

    previous = sys.gettrace()
    inspect.currentframe().f_trace_opcodes = True  # Python 3.12 gives no opcodes unless a frame asks beforehand.
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        caught.append(True)
    finally:
        sys.settrace(previous)
    assert bool(caught) == (len(seen) > index), "the interrupt was swallowed"
    return bool(caught)


@pytest.mark.parametrize("name", ACTIONS)
def test_an_interrupt_leaves_the_old_version_or_the_new(tmp_path, name):
    action, new = ACTIONS[name]
    put(tmp_path / "start", 1, 2, partition="a"), parcelio.tag(tmp_path / "start", "first")
    put(tmp_path / "start", 3, partition="b")
    gc.collect()  # so that no earlier test's generator is closed under the tracer
    for index in itertools.count(0, STEP):
        path = shutil.copytree(tmp_path / "start", tmp_path / str(index))
        if not interrupted(lambda path=path: action(path), index):
            break
        rows = users(path)
        assert rows in (OLD, new), index
        assert users(path, "first") in ([1, 2], [1] if name == "purge" else None), index
        assert not any(map(version_problems, kinds.store_of(path, kinds.DATASET).versions())), index
        put(path, 7, partition="c")
        Upkeep(path).prune(1, datetime.timedelta(0))
        assert users(path) == [*rows, 7], index
        shutil.rmtree(path)
    assert index > 500
