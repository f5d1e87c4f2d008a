"""Takes a job through its steps: plan and analyze, encode, check, commit."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Protocol

from parcelio.datasets import DatasetInfo
from parcelio.files.discover.inputs import arguments_of
from parcelio.files.discover.reach import require_outside
from parcelio.outputs import Output, Rows
from parcelio.outputs.inputs import RECORD
from parcelio.store import Store
from tfparcel import specs
from tfparcel.job import applying, check, commit, empty_cells, failures, inputs, making, report, rounding
from tfparcel.job.analyze import RunStock
from tfparcel.job.encode import EncodedPartition, encode
from tfparcel.job.preprocessing import Preprocessing
from tfparcel.job.ready import Ready, Started
from tfparcel.job.report import JobResult
from tfparcel.job.request import Job
from tfparcel.job.scheduler import Scheduler


class Site(Protocol):
    """Where a job runs."""

    is_here: bool  # whether its workers are on this machine, in this working directory

    @property
    def run_stock(self) -> RunStock: ...

    def scheduler(self, store: Store) -> contextlib.AbstractContextManager[Scheduler]:
        """It may keep its scratch files in `store`."""


def run(job: Job, site: Site) -> JobResult:
    module = job.load_module()
    data = arguments_of(job.data)
    found = inputs.find(data, job.options, site.is_here)
    for folder in filter(None, (job.output, job.data_output, job.cache)):
        require_outside(folder, data, found, is_folder=True)
    preprocessing = Preprocessing(module, job.custom_config) if module and job.apply is None else None
    with (
        commit.staging(job) as staged,
        site.scheduler(staged.store) as scheduler,
        empty_cells.advising(module),
        failures.explaining(preprocessing),
    ):
        started = Started(job, module, found, staged, scheduler)
        ready = making.make(started, preprocessing, site.run_stock) if preprocessing else applying.apply(started)
        check.require_known(job, ready)
        _make_room(job, ready, staged)
        _follow_input(ready, staged)
        encoded = _encode(job, ready, staged)
        notes = check.compare_and_keep(job, ready, staged, encoded)
        output, versions = staged.commit()
    return _result(started, ready, encoded, output, dict(zip(staged.splits, versions, strict=True)), notes)


def _make_room(job: Job, ready: Ready, staged: commit.Staging) -> None:
    plan = ready.plan
    for name in (*plan.dropped, *plan.to_store):
        staged.drop(name)
    for split in staged.stored.keys() - set(staged.splits):
        if staged.transaction and not any(split in one.splits for one in plan.kept):
            staged.transaction.drop_split(split)
    if ready.transformer:
        staged.check(ready.transformer.origin)


def _follow_input(ready: Ready, staged: commit.Staging) -> None:
    """Records where the kept partitions' files are now, for a deletion to search. A move alone makes no version."""
    plan = ready.plan
    if staged.transaction and not staged.has_plain_datasets and (plan.to_store or plan.dropped):
        moved = {one.name: {"inputs": inputs.record_of(one.whole_files)} for one in plan.moved}
        staged.transaction.restamp(lambda name, metadata: {**metadata, **moved.get(name, {})})


def _encode(job: Job, ready: Ready, staged: commit.Staging) -> dict[str, EncodedPartition]:
    """Stages the rows of the partitions to store."""
    plan, workers = ready.plan, ready.passes.scheduler
    if not (plan.to_store and ready.transformer):
        return {}
    over, encoder = ready.passes.over(plan.to_store.values()), ready.transformer.encoder
    rows = ready.analysis.rows.get(tuple(one.name for one in over.partitions)) if ready.analysis else None
    encoded = encode(job, over, encoder, staged.directories, workers, rows)
    extents = rounding.merged(one.extents for one in encoded.values())
    if not job.allow_rounding:
        rounding.check(extents, plan.stored.values(), over, workers)
    layout = specs.layout_of(encoder.spec)
    for name, one in encoded.items():
        record = plan.record_of(plan.to_store[name]) | {
            "widths": {column: extent.width for column, extent in extents.items()},
            "known": sorted(vocabulary for vocabulary, (unknown, _) in one.summary.tokens.items() if not unknown),
        }
        metadata = {
            **ready.transformer.origin.metadata,
            "inputs": inputs.record_of(plan.to_store[name].whole_files),
            "module": ready.module,
            "flags": job.flags,
            RECORD: record,
        }
        for number, (split, own) in enumerate(zip(staged.splits, one.splits, strict=True)):
            facts = layout.schema, layout.rows.fingerprint, job.compression, metadata
            staged.put(split, name, Rows(own.shards, *facts, one.taken(number)))
    return encoded


def _result(
    started: Started,
    ready: Ready,
    encoded: Mapping[str, EncodedPartition],
    output: Output | None,
    versions: Mapping[str, DatasetInfo],
    notes: list[str],
) -> JobResult:
    job, staged, plan, result = started.job, started.staged, ready.plan, ready.result
    names = {
        "analyzed": ready.analysis.read if ready.analysis else (),
        "stored": encoded,
        "dropped": plan.dropped - encoded.keys(),
        "kept": [one.name for one in plan.kept],
    }
    is_new = output is not None and (staged.base is None or output.version != staged.base.version)
    result = dataclasses.replace(
        result,
        transform_version=output.version if output and job.apply is None else result.transform_version,
        published=is_new or bool(encoded or plan.dropped),
        partitions={what: sorted(own, key=plan.series.place_of) for what, own in names.items()},
        notes=(*ready.passes.notes, *result.notes, *notes),
    )
    if not versions:
        return result
    spec = (
        ready.transformer.encoder.spec
        if ready.transformer
        else specs.spec_from_json(next(iter(versions.values())).spec_json)
    )
    result = dataclasses.replace(result, spec=spec)
    return report.with_rows(
        result, list(encoded.values()), versions, is_split=bool(job.splits), is_applied=job.apply is not None
    )
