"""Works on the next few parts of a file on other threads, while the caller uses the last."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TypeVar

import pyarrow as pa

_MAX_THREADS = 3  # More would wait for the caller.

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """How many threads are to decode a file while no other is being read."""
    return min(int(pa.cpu_count()), _MAX_THREADS)


def map_ahead(function: Callable[[_Part], _Result], parts: Iterator[_Part], threads: int) -> Iterator[_Result]:
    """As `map`, with each error in its place. One part needs no thread."""
    yield from map(function, itertools.islice(parts, 1 if threads > 1 else None))
    pending: collections.deque[Callable[[], _Result]] = collections.deque()
    pool = futures.ThreadPoolExecutor(threads, "parcelio-decode")
    try:
        while True:
            try:
                part = next(parts)
            except Exception as end:
                while pending:
                    yield pending.popleft()()
                if isinstance(end, StopIteration):
                    return
                raise
            try:
                pending.append(pool.submit(function, part).result)
            except RuntimeError:  # The main thread has ended, after which a pool takes no work.
                pending.append(functools.partial(function, part))
            if len(pending) > threads:
                yield pending.popleft()()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
