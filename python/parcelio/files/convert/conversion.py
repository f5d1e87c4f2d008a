"""Converts files: checks them, finds their types, and writes the output whole or not at all."""

import contextlib
import dataclasses
import functools
import gzip
import importlib
import os
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from parcelio import fs
from parcelio.datasets import DatasetInfo, Shard, dataset_info, lineage
from parcelio.datasets.changes import Write
from parcelio.datasets.info import with_partitions
from parcelio.datasets.shard_writer import ShardWriter
from parcelio.errors import InputError
from parcelio.files.convert.output import Output, check_output
from parcelio.files.convert.rows import AsInferred, Converter, Rows, as_stored
from parcelio.files.decode.dataset import DatasetSource
from parcelio.files.decode.source import Source
from parcelio.files.discover.inputs import InputFile, Paths, arguments_of, find_files, of_partition
from parcelio.files.discover.reach import require_outside
from parcelio.files.infer.inference import infer_types
from parcelio.files.options import ReadOptions
from parcelio.files.plan.parts import PIECE_BYTES, Opener, Task, TaskPlanner, check_partitions
from parcelio.files.plan.reader import notes_of
from parcelio.files.plan.survey import Survey, survey
from parcelio.files.plan.workers import Advance, Progress, Threads, Workers, no_progress
from parcelio.schema import Schema, compiled

_UNITS_KEY = "time_units"


@dataclasses.dataclass(frozen=True)
class Conversion:
    """What a conversion wrote."""

    format: str
    rows: int
    schema: Schema
    notes: tuple[str, ...]  # Guesses, filled gaps, and columns whose inferred type may surprise.


def convert(
    paths: Paths,
    output: Output | str | os.PathLike[str],
    *,
    options: ReadOptions | None = None,
    allow_rounding: bool = False,
    progress: Progress = no_progress,
    converter: Converter | None = None,
    cluster: Callable[[str], Workers] | None = None,
) -> Conversion:
    """Writes the rows of `paths` to `output`. A failure leaves what was there as it was.

    `cluster` gives workers that share a folder with this process. Without it, all the files are one task, run here.
    """
    output = output if isinstance(output, Output) else Output(os.fspath(output))
    options, exact = options or ReadOptions(), not allow_rounding
    if cluster and output.format != "dataset":
        raise InputError(f"a runner writes only datasets, but {output.path} would be one {output.format} file")
    paths = arguments_of(paths)
    files = of_partition(find_files(paths, options), output.partition, are_picked=bool(options.where))
    check_output(output, files, are_picked=bool(options.where))
    require_outside(output.path, paths, files, is_folder=output.format == "dataset")
    if cluster:  # Its workers have another working directory.
        files = [dataclasses.replace(file, path=fs.normalize(file.path)) for file in files]
    workers: Workers = Threads(1, progress)
    if output.format != "dataset":
        return _to_file(_plan(workers, files, options, converter, exact=exact, is_cut=False), output, progress)
    sources = [dataset_info(file.path) for file in files if file.is_dataset]
    settings = Write(output.partition, compression=output.compression, overwrite=output.overwrite, sources=sources)
    settings.check_early(output.path)
    with contextlib.ExitStack() as stack:
        # A cluster needs the attempt's folder to plan in. Without one, files that are refused leave no folder behind.
        attempt = stack.enter_context(settings.begin(output.path)) if cluster else None
        workers = cluster(attempt.directory) if cluster and attempt else workers
        plan = _plan(workers, files, options, converter, exact=exact, is_cut=bool(cluster))
        check_partitions(plan.survey.whole_files, output.partition)
        schema = plan.converter.schema
        settings = _keeping_units(settings, plan) if converter else _keeping_origin(settings, plan)
        settings.check_early(output.path, schema)
        attempt = attempt or stack.enter_context(settings.begin(output.path))
        fingerprint = compiled.row_fingerprints(schema.spec_json.encode())[0]
        writer = functools.partial(
            ShardWriter, fs.normalize(attempt.directory), schema, fingerprint, output.compression
        )
        write = functools.partial(_write_shards, plan.opener, plan.converter, writer)
        written = workers.map("write", "Writing rows", plan.rows, write, plan.tasks)
        shards = [shard for one in written for shard in one.shards]
        settings.commit(attempt, shards, _common([one.schema for one in written]), fingerprint)
    notes = plan.notes([source for one in written for source in one.noted])
    return Conversion("dataset", sum(shard.rows for shard in shards), schema, notes)


@dataclasses.dataclass(frozen=True)
class _Plan:
    survey: Survey
    tasks: list[Task]
    opener: Opener
    converter: Converter
    rows: int | None

    def notes(self, noted: Sequence[Source]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.converter.notes, *notes_of([*self.survey.sources, *noted])]))


def _keeping_units(settings: Write, plan: _Plan) -> Write:
    """Times that become plain integers leave their unit in the metadata, and a later partition must have the same."""
    counted = {column.source for column in plan.converter.columns or () if column.dtype == "int64"}
    types = {name: type_ for name, type_ in plan.opener.time_types.items() if name in counted}
    units = {name: getattr(type_, "unit", str(type_)) for name, type_ in types.items()}

    def check(base: DatasetInfo | None) -> None:
        for name, partition in base.partitions.items() if base else ():
            stored = partition.metadata.get(_UNITS_KEY, {}) if name != settings.partition else {}
            if other := next((column for column in units if stored.get(column, units[column]) != units[column]), None):
                raise InputError(
                    f"column {other!r} is counted in {units[other]!r} here, but in {stored[other]!r} in the partition "
                    f"{name!r}. Write it in that unit; for a timestamp, --time-unit {stored[other]} does"
                )

    if not units:
        return settings
    return dataclasses.replace(settings, metadata={_UNITS_KEY: units}, check=check if settings.partition else None)


def _keeping_origin(settings: Write, plan: _Plan) -> Write:
    """A copy of a transform's rows records it too, or its ids would pass for raw values, and mix with any others."""
    infos = [source.data.info for source in plan.survey.sources if isinstance(source, DatasetSource)]
    origins = [origin for info in infos for origin in lineage.origins_of(info).values()]
    partitions = sum(bool(each.rows) for info in infos for each in info.partitions.values())
    if not origins or len(origins) < partitions or len(infos) < len(plan.survey.sources):
        return _keeping_units(settings, plan)

    def check(base: DatasetInfo | None) -> None:
        if base:
            lineage.require_alike([*with_partitions([base], lambda name: name != settings.partition), *infos], None)

    metadata = lineage.latest_of(origins).metadata
    return dataclasses.replace(settings, metadata=metadata, check=check if settings.partition else None)


def _plan(
    workers: Workers,
    files: Sequence[InputFile],
    options: ReadOptions,
    converter: Converter | None,
    *,
    exact: bool,
    is_cut: bool,
) -> _Plan:
    found = survey(workers, files, options, converter.columns if converter else None)
    opener = found.check(exact=exact)
    tasks = (
        TaskPlanner(workers, opener, PIECE_BYTES, found.whole_files).tasks(found.whole_files)
        if is_cut
        else [tuple(found.whole_files)]
    )
    converter, rows = converter or as_stored(found.sources), found.rows
    if not converter:
        findings = infer_types(workers, found, tasks)
        opener, converter, rows = findings.opener(options, exact=exact), AsInferred(findings), findings.rows
    return _Plan(found, tasks, dataclasses.replace(opener, decodes_ahead=len(tasks) == 1), converter, rows)


def _batches(
    opener: Opener, converter: Converter, task: Task, advance: Advance, noted: list[Source]
) -> Iterator[pa.RecordBatch]:
    for piece in map(opener.open, task):
        for batch in converter.batches(piece):
            yield batch
            advance(batch.num_rows)
        if piece.source.notes:
            noted.append(piece.source)


def _to_file(plan: _Plan, output: Output, progress: Progress) -> Conversion:
    counts: list[int] = []
    noted: list[Source] = []

    def rows(advance: Advance) -> Rows:
        (task,) = plan.tasks
        return Rows(plan.converter.schema, lambda: _batches(plan.opener, plan.converter, task, advance, noted))

    def count(done: int) -> None:
        counts.append(done)
        advance(done)

    # Imported when it is needed, so that a command pays only for the format that it writes.
    write = importlib.import_module(f"{__package__}.to_{output.format}").write
    with contextlib.ExitStack() as stack:
        advance = stack.enter_context(progress("Writing rows", plan.rows))
        file = stack.enter_context(fs.replacing(fs.real_path(output.path)))
        if output.path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))  # type: ignore[assignment]
        # The second is a preview, for choices that have to hold for the whole file.
        write(rows(count), rows(lambda done: None), file, exact=plan.opener.exact)
    return Conversion(output.format, sum(counts), plan.converter.schema, plan.notes(noted))


@dataclasses.dataclass(frozen=True)
class _Written:
    shards: list[Shard]
    schema: Schema  # With what these rows have shown.
    noted: list[Source]


def _write_shards(
    opener: Opener, converter: Converter, make_writer: Callable[[], ShardWriter], task: Task, advance: Advance
) -> _Written:
    noted: list[Source] = []
    with make_writer() as writer:
        for batch in _batches(opener, converter, task, advance, noted):
            writer.write(batch)
        return _Written(writer.close(), writer.schema, noted)


def _common(schemas: Sequence[Schema]) -> Schema:
    """A list has one value at most, and bytes are text, only if every writer has found so."""
    several = {field.path for schema in schemas for field in schema if not field.optional}
    plain = {field.path for schema in schemas for field in schema if field.meaning is None}
    return schemas[0].with_fields(
        lambda field: dataclasses.replace(
            field, optional=field.path not in several, meaning=None if field.path in plain else field.meaning
        )
    )
