"""Real writers, forked from a process with no TensorFlow. They run on a local disk and on a bucket."""

import datetime
import gc
import itertools
import multiprocessing
import os
import signal

import pyarrow as pa
import pytest

import parcelio
from parcelio import fs, kinds
from parcelio.fs.registry import backend_of
from parcelio.store import Store
from store.parts import assert_tidy, parts_of, put

_FORK = multiprocessing.get_context("fork")
_NOW = datetime.timedelta(0)


def _write(path, partition, *rows):
    parcelio.write(pa.table({"n": rows}), path, partition)


def _rows(path, version=None):
    return pa.table(parcelio.open(path, version))["n"].to_pylist()


def _assert_prunes_tidily(store):
    gc.collect()  # A reader holds its version until then. From Python 3.12, a caught error can put it in a cycle.
    store.prune(1, abandoned_after=_NOW)
    assert_tidy(store)


# name: (the operation, the rows after it)
OPERATIONS = {
    "append": (lambda path: _write(path, "c", 4), [1, 2, 3, 4]),
    "backfill": (lambda path: _write(path, "a", 9), [9, 3]),
    "drop": (lambda path: parcelio.drop_partitions(path, lambda name: name == "a"), [3]),
    "tag": (lambda path: parcelio.tag(path, "run", move=True), [1, 2, 3]),
    "delete and purge": (lambda path: parcelio.delete_rows(path, "n", 2, purge=True), [1, 3]),
}


def _die_before_change(operation, path, last):
    changes = itertools.count()

    def dying(real):
        def call(*args):
            if next(changes) == last:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*args)

        return call

    backend, patch = type(backend_of(path)), pytest.MonkeyPatch()
    for name in ("create", "create_exclusive", "open_write", "replace", "remove", "remove_tree"):
        patch.setattr(backend, name, dying(getattr(backend, name)))
    operation(path)


def kill_at_each_change(root, name):
    """Kills a writer of a dataset before its first change to a file, then before its second, and so on."""
    operation, new = OPERATIONS[name]
    start = f"{root}/start"
    _write(start, "a", 1, 2), parcelio.tag(start, "run"), _write(start, "b", 3)
    files = fs.list_files(start)
    for last in itertools.count():
        path = f"{root}/{last}"
        fs.copy_files(start, path, files)
        writer = _FORK.Process(target=_die_before_change, args=(operation, path, last))
        writer.start()
        writer.join()
        store, seen = Store(path, "dataset"), _rows(path)
        assert seen in ([1, 2, 3], new)
        assert name == "delete and purge" or _rows(path, "run") in ([1, 2], [1, 2, 3])
        _write(path, "z", 0)
        assert _rows(path) == [*seen, 0]
        store.prune(None, abandoned_after=_NOW)
        operation(path)
        assert _rows(path) == [*new, 0]
        if name == "delete and purge":
            assert not any(2 in _rows(path, version) for version in store.version_ids())
        _assert_prunes_tidily(store)
        if writer.exitcode != -signal.SIGKILL:
            break
    assert (writer.exitcode, last > 2) == (0, True)


def race(path, writers, commits):
    """Each commit adds a part and replaces a pair of parts. Returns how many versions a reader saw meanwhile."""
    store = kinds.store_of(path, kinds.DATASET)
    put(store, start="0")

    def write(writer):
        for number in range(commits):
            put(store, **{f"{writer}.{number}": "x", f"{writer}.left": str(number), f"{writer}.right": str(number)})

    processes = [_FORK.Process(target=write, args=(writer,)) for writer in range(writers)]
    for process in processes:
        process.start()
    seen, most = set(), 0
    while any(process.is_alive() for process in processes):
        version, lease = store.open_leased()
        assert len(version.metadata) >= most, "a reader went back in time"
        most = len(version.metadata)
        pairs = parts_of(version, [part for part in version.metadata if part.endswith(("left", "right"))])
        assert all(text == pairs[part.replace("left", "right")] for part, text in pairs.items()), "a mixed read"
        seen.add(version.id)
        del lease
        processes[0].join(0.05)
    assert [process.exitcode for process in processes] == [0] * writers
    lost = {f"{writer}.{number}" for writer in range(writers) for number in range(commits)}
    assert lost - store.current().metadata.keys() == set()
    _assert_prunes_tidily(store)
    return len(seen)


def main(root):
    os.fsync = lambda descriptor: None  # no power is cut
    for name in OPERATIONS:
        kill_at_each_change(f"{root}/{name}", name)
    assert race(f"{root}/race", writers=4, commits=10) > 1
