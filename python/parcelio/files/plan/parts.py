"""Deals files out to workers as tasks. The process that plans a job opens none of the files itself."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from parcelio.errors import InputError
from parcelio.files import partitions
from parcelio.files.columns import Column
from parcelio.files.decode import ahead, formats
from parcelio.files.decode.dataset import DatasetSource
from parcelio.files.decode.source import WHOLE, Source, Span
from parcelio.files.discover.inputs import InputFile
from parcelio.files.options import ReadOptions
from parcelio.files.plan.reader import Piece
from parcelio.files.plan.workers import Workers

PIECE_BYTES = 32 << 20
FILES_A_TASK = 256
MAX_TASKS = 16_384  # About; past that, tasks grow with the data, and the plan does not.


@dataclasses.dataclass(frozen=True)
class Part:
    """A file or a dataset, or a span of one. Unlike a Piece, it holds nothing that was read from the file."""

    file: InputFile
    size: int
    version: str | None = None  # Of a dataset, like `partitions`.
    partitions: tuple[str, ...] = ()
    span: Span = WHOLE
    is_first: bool = True

    @classmethod
    def of(cls, source: Source) -> "Part":
        if isinstance(source, DatasetSource):
            return cls(source.file, source.size, source.data.version, tuple(source.data.partitions))
        return cls(source.file, source.size)

    @property
    def path(self) -> str:
        return self.file.path


Task = tuple[Part, ...]


def check_partitions(whole_files: Sequence[Part], name: str | None) -> None:
    """Refuses to store several partitions of a dataset under a name that only one of them, or another day, has."""
    wanted = partitions.values_in(name or "")
    for whole in (each for each in whole_files if name and len(each.partitions) > 1):
        found = list(map(partitions.values_in, whole.partitions))
        differ = any(values.get(key, value) != value for values in found for key, value in wanted.items())
        if differ or name in whole.partitions or any(name in values.values() for values in found):
            raise InputError(f"{whole.path} has other partitions than {name!r} too; pick that one with --where")


@dataclasses.dataclass(frozen=True)
class Opener:
    """What a worker needs to know of all the files, to read any one part of them."""

    options: ReadOptions
    columns: Sequence[Column] | None
    time_types: Mapping[str, pa.DataType] = dataclasses.field(default_factory=dict)
    exact: bool = False
    maps: frozenset[str] = frozenset()  # Among all the columns, should `columns` be narrowed to some.
    decodes_ahead: bool = False  # On other threads, for a pass that has one task and so leaves cores idle.

    def open(self, part: Part) -> Piece:
        if part.version:
            source: Source = DatasetSource(part.file, self.options, self.columns, part.version, part.partitions)
        else:
            source = formats.open_source(part.file, self.options, self.columns)
        return Piece(self.prepared(source), part.span, part.size)

    def prepared(self, source: Source) -> Source:
        source.style = dataclasses.replace(source.style, exact=self.exact)
        source.time_types = dict(self.time_types)
        source.maps |= self.maps
        source.threads = ahead.thread_count() if self.decodes_ahead else 1
        return source


class TaskPlanner:
    """Turns files into tasks. Workers find where the large ones can be cut, once for each file."""

    def __init__(self, workers: Workers, opener: Opener, piece_bytes: int, whole_files: Sequence[Part]) -> None:
        self._workers = workers
        self._opener = opener
        self._task_bytes = max(piece_bytes, sum(whole.size for whole in whole_files) // MAX_TASKS)
        self._parts: dict[Part, list[Part]] = {}

    def cut(self, whole_files: Sequence[Part]) -> None:
        if large := [whole for whole in whole_files if whole.size > self._task_bytes and whole not in self._parts]:
            found = self._workers("cut", functools.partial(_cut, self._opener, self._task_bytes), large)
            self._parts.update(zip(large, found, strict=True))

    def tasks(self, whole_files: Sequence[Part]) -> list[Task]:
        """In the order of the rows. Small files share a task."""
        self.cut(whole_files)
        return list(self._joined([part for whole in whole_files for part in self._parts.get(whole, [whole])]))

    def _joined(self, parts: Sequence[Part]) -> Iterator[Task]:
        start = size = 0
        for index, part in enumerate(parts):
            if index > start and (size + part.size > self._task_bytes or index - start == FILES_A_TASK):
                yield tuple(parts[start:index])
                start, size = index, 0
            size += part.size
        if parts:
            yield tuple(parts[start:])


def _cut(opener: Opener, task_bytes: int, whole: Part) -> list[Part]:
    source = opener.open(whole).source
    return [
        dataclasses.replace(whole, span=span, size=source.size_of(span), is_first=not index)
        for index, span in enumerate(source.spans(task_bytes))
    ]
