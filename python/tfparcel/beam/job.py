"""`run_transform`: gives the job of `tfparcel.job` to this machine's threads, or to the runner of Beam's arguments."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from parcelio import fs
from parcelio.errors import InputError, requires_extra
from parcelio.files.plan.parts import PIECE_BYTES, Task
from parcelio.files.plan.workers import Progress
from parcelio.store import Store
from tfparcel.errors import as_tensorflow_errors
from tfparcel.files import Paths, ReadOptions
from tfparcel.transform import DEFAULT_KEEP

with requires_extra("transform"):
    from tfparcel.job.analyzers import Results
    from tfparcel.job.phase import Phase
    from tfparcel.job.report import JobResult
    from tfparcel.job.request import Job
    from tfparcel.job.run import run
    from tfparcel.job.scheduler import OneMachine, Scheduler

if TYPE_CHECKING:
    from tfparcel.beam.cluster import Cluster

__all__ = ["JobResult", "run_transform"]


@as_tensorflow_errors()
def run_transform(
    data: Paths,
    module_file: fs.Path | None,
    output: fs.Path,
    *,
    apply: fs.Path | None = None,
    options: ReadOptions | None = None,
    beam_args: Sequence[str] = (),
    data_output: fs.Path | None = None,
    analyze_only: bool = False,
    compression: str | None = None,
    keep: int | None = DEFAULT_KEEP,
    require_same_specs: bool = False,
    piece_bytes: int = PIECE_BYTES,
    progress: Progress | None = None,
    version: str | None = None,
    require_stable_ids: bool = False,
    split: Mapping[str, float] | None = None,
    split_by: str | Sequence[str] | None = None,
    partition: str | None = None,
    cache: fs.Path | None = None,
    custom_config: Mapping[str, Any] | None = None,
    schema: fs.Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    window: int | None = None,
    refresh: bool = False,
    check: bool = False,
    ignore: str | Sequence[str] = (),
    allow_rounding: bool = False,
) -> JobResult:
    """Analyzes `data`, publishes the transform in `output`, and stores the transformed rows, in order, in its `data`.

    All is published in one commit, and nothing if nothing would change.

    Args:
      data: files, folders, globs or datasets.
      module_file: a Python file that defines FEATURES and preprocessing_fn. With `apply`, it may be None.
      output: a directory that every worker can reach.
      apply: the directory of a transform to use, in place of an analysis. Only the rows are written.
      options: how to read the files.
      beam_args: Beam's pipeline arguments. Without any, the job runs in this process, with no Beam.
      data_output: where to store the rows, or the splits, in place of `output`/data. Rows outside `output` have a
        commit of their own, after the transform's.
      analyze_only: publish the transform, and store no rows.
      compression: of the rows: None, "zstd", "snappy" or "zlib".
      keep: how many versions to keep, or None for all.
      require_same_specs: refuse to replace a transform whose input or output spec is another. With `apply`, refuse
        to leave out an output.
      piece_bytes: the size of the pieces into which files are cut for the workers.
      progress: shows the progress of each pass, as `tfparcel_cli.output.progress` does.
      version: with `apply`, the id of a kept version to use in place of the current one.
      require_stable_ids: refuse to replace a transform if an id of any vocabulary would change.
      split: the share of the rows for each split, which is stored under its name. Only the first is analyzed.
      split_by: the columns whose values decide a row's split. By default, all the features.
      partition: add or replace only this partition of the rows. If `data` has partitions by the same keys, only the
        rows of this one are stored.
      cache: a directory in which to keep the analysis of each partition of `data`.
      custom_config: anything that JSON can hold, for a preprocessing_fn that has an argument of this name.
      schema: a `schema.pbtxt`, as TFX writes it, to stand for the module's FEATURES.
      workers: how many threads to work with on this machine. By default, one for each core.
      overwrite: consent to move ids, to lose partitions or outputs, and to move rows between splits.
      window: follow the newest so many partitions of `data`: store those that are new or changed, and drop the older.
      refresh: with `window` or `partition`, compute every statistic again, over the whole window.
      check: refuse a new partition that is unlike the stored ones.
      ignore: the columns that `check` leaves out. "_rows" stands for the number of rows.
      allow_rounding: read a column as float32 even if that blurs its values.

    Raises:
      ValueError: the arguments, the files or the module are wrong, a pass or the check failed, or consent is lacking.
        The message says which.
      tf.errors.OpError: a file is missing or damaged, or cannot be written.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, but is {workers!r}")
    job = Job(
        data=data,
        module_file=_normal(module_file),
        output=fs.normalize(output),
        apply=_normal(apply),
        version=version,
        options=options or ReadOptions(),
        schema=_normal(schema),
        custom_config=custom_config,
        split=split,
        split_by=split_by,
        partition=partition,
        window=window,
        refresh=refresh,
        check=check,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        allow_rounding=allow_rounding,
        cache=_normal(cache),
        analyze_only=analyze_only,
        data_output=_normal(data_output),
        compression=compression,
        keep=keep,
        overwrite=overwrite,
        require_same_specs=require_same_specs,
        require_stable_ids=require_stable_ids,
        piece_bytes=piece_bytes,
    )
    return run(job, _Site(beam_args, workers, progress))


def _normal(path: fs.Path | None) -> str | None:
    return None if path is None else fs.normalize(path)


class _Site:
    """Imports Beam only if it is given arguments, or an analyzer that needs it."""

    def __init__(self, beam_args: Sequence[str], workers: int | None, progress: Progress | None) -> None:
        self._beam_args, self._workers, self._progress = beam_args, workers, progress
        self.is_here = not beam_args or self._cluster("").runner.is_embedded  # which checks the arguments

    @contextlib.contextmanager
    def scheduler(self, store: Store) -> Iterator[Scheduler]:
        if not self.is_here:  # scratch files go in an attempt that is never committed, so that pruning knows them
            with store.begin() as attempt:
                yield self._cluster(attempt.directory)
            return
        with tempfile.TemporaryDirectory(prefix="tfparcel-job-") as scratch:
            here = OneMachine(self._workers, self._progress, scratch=scratch)
            yield self._cluster(scratch) if self._beam_args else here

    def run_stock(self, scratch: str, phase: Phase, description: str, tasks: Sequence[Task]) -> Results:
        with requires_extra("transform"):
            from tfparcel.beam import stock
        return stock.run_stock(self._cluster(scratch), phase, description, tasks)

    def _cluster(self, scratch: str) -> "Cluster":
        with requires_extra("transform"):
            from tfparcel.beam import cluster, runner
        return cluster.Cluster(runner.Runner(self._beam_args, self._workers), scratch, self._progress)
