"""The third step of a job: transforms the rows, and writes each split's to shards that no reader sees yet."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from parcelio.arrow import lists
from parcelio.datasets import Shard
from parcelio.errors import InputError
from parcelio.files.plan.parts import Task
from parcelio.files.plan.workers import Advance, Workers
from parcelio.schema.components import Elements
from parcelio.stats import Summary
from parcelio.stats.tokens import in_use
from tfparcel import datasets, files, specs
from tfparcel.arrow.decode import tensor_of
from tfparcel.files.columns import Features, columns_of
from tfparcel.job import filters, rounding
from tfparcel.job.passes import Pass
from tfparcel.job.reader import LEFT_OUT, Batch, Reader
from tfparcel.job.request import Job
from tfparcel.job.scheduler import PerProcess
from tfparcel.job.transforms import Encode, Encoder
from tfparcel.transform.distinct import CODED_SPEC, Coded

_spec_of = functools.lru_cache(maxsize=1)(specs.spec_from_json)  # or each task would parse it, column by column


@dataclasses.dataclass
class Encoded:
    """What the pass made of one split of a partition."""

    shards: list[Shard] = dataclasses.field(default_factory=list)
    tokens: dict[str, Any] = dataclasses.field(default_factory=dict)  # for each vocabulary: [unknown ones, all]

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    def add(self, tokens: Mapping[str, Any]) -> None:
        for name, pair in tokens.items():
            self.tokens[name] = np.add(self.tokens.get(name, 0), pair).tolist()

    def merge(self, later: "Encoded") -> None:
        self.shards += later.shards
        self.add(later.tokens)


@dataclasses.dataclass
class EncodedPartition:
    """What the pass made and measured of one partition. Each task has one of its own, and those are merged in order."""

    splits: list[Encoded]
    places: list[np.ndarray] = dataclasses.field(default_factory=list)  # of its rows, unless all are in one split
    summary: Summary = dataclasses.field(default_factory=Summary)
    extents: dict[str, rounding.Extent] = dataclasses.field(default_factory=dict)

    def merge(self, later: "EncodedPartition") -> None:
        for split, more in zip(self.splits, later.splits, strict=True):
            split.merge(more)
        self.places += later.places
        self.summary.merge(later.summary)
        self.extents = rounding.merged([self.extents, later.extents])

    def taken(self, split: int) -> np.ndarray | None:
        """For each row of the input, whether that split has it."""
        return np.concatenate(self.places) == split if self.places else None


def encode(
    job: Job, over: Pass, encoder: Encoder, directories: Sequence[str], workers: Workers, rows: int | None
) -> dict[str, EncodedPartition]:
    """Writes each split to its directory. `rows` is the number that the progress bar is to expect."""
    reader = dataclasses.replace(over.reader, shows_gaps=job.takes_summaries, is_last=True)
    step = _Step(reader, encoder.function, specs.spec_to_json(encoder.spec), directories, job.compression)
    tasks = over.tasks()
    found = [EncodedPartition([Encoded() for _ in directories]) for _ in over.partitions]
    done = workers.map("store", "Transforming rows", rows, step, [task for _, task in tasks])
    for (number, _), later in zip(tasks, done, strict=True):
        found[number].merge(later)
    if len({shard.inner_dims for one in found for split in one.splits for shard in split.shards}) > 1:
        raise InputError("an output's inner dimension differs between batches; make that dimension ragged")
    for one in found:
        for name, counts in (pair for split in one.splits for pair in split.tokens.items()):
            one.summary.add_tokens(name, *counts)
    return {partition.name: one for partition, one in zip(over.partitions, found, strict=True)}


def summarize(reader: Reader, batch: Batch, summary: Summary) -> None:
    """Adds the features of the rows that the job takes, as they were before defaults filled their gaps."""
    rows = batch.as_read if batch.places is None else batch.as_read.filter(batch.places != LEFT_OUT)
    columns = {one.name: (rows.column(one.name), one.is_scalar) for one in columns_of(reader.features)}
    summary.add(pa.record_batch({name: lists.items_of(one) if flat else one for name, (one, flat) in columns.items()}))


class _Tensors:
    """Makes the inputs of a transform. Strings that were read as a dictionary stay one."""

    def __init__(self, features: Features) -> None:
        self._strings = [name for name, spec in files.batch_spec(features).items() if spec == CODED_SPEC.entries]
        others = {name: features[name] for name in features.keys() - self._strings}
        self._others = files.TensorMaker(others) if others else None

    def __call__(self, batch: pa.RecordBatch) -> dict[str, Any]:
        strings = {name: _strings(lists.items_of(batch.column(name))) for name in self._strings}
        return self._others(batch) | strings if self._others else strings


def _strings(values: pa.Array) -> tf.Tensor | Coded:
    if not isinstance(values, pa.DictionaryArray):
        return tensor_of(Elements(values, "string", [len(values)]))
    entries, indices = in_use(values)
    return Coded(_strings(entries), tf.constant(indices))


@dataclasses.dataclass(frozen=True)
class _Step:
    """Rows never leave their worker, so nothing holds or reorders them. A retry writes files of its own."""

    reader: Reader
    function: PerProcess[Encode]
    spec_json: str
    directories: Sequence[str]
    compression: str | None

    def __call__(self, task: Task, count: Advance) -> EncodedPartition:
        function, spec = self.function.get(), _spec_of(self.spec_json)
        writers = [datasets.ShardWriter(directory, spec, self.compression) for directory in self.directories]
        found, tensors = EncodedPartition([Encoded() for _ in writers]), _Tensors(self.reader.features)
        floats = rounding.watched(self.reader.opener)
        for batch in self.reader.read(task, count):
            for split, writer, rows in zip(found.splits, writers, batch.splits, strict=True):
                if rows.num_rows:
                    outputs, tokens = function(tensors(rows))
                    filters.require_rows(outputs, rows.num_rows)
                    writer.write(outputs)
                    split.add(tokens)
                    found.extents = rounding.merged([found.extents, rounding.extents_of(rows, floats)])
            if batch.places is not None:
                found.places.append(batch.places)
            if self.reader.shows_gaps:
                summarize(self.reader, batch, found.summary)
        for split, writer in zip(found.splits, writers, strict=True):
            split.shards = writer.close()
        return found
