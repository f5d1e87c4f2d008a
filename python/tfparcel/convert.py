"""Converts between users' files and datasets without changing a value unnoticed. docs/files.md describes it."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from parcelio.files.convert import conversion
from parcelio.files.convert.output import Output, output_format
from parcelio.files.convert.rows import Converter
from parcelio.files.options import OUTPUT_FORMATS
from parcelio.files.plan.workers import Progress, Workers, no_progress
from parcelio.schema.from_arrow import schema_of
from tfparcel import arrow, files
from tfparcel.errors import as_tensorflow_errors
from tfparcel.files import Features, ReadOptions
from tfparcel.files.columns import columns_of

__all__ = ["OUTPUT_FORMATS", "Conversion", "convert", "output_format"]


class Conversion(conversion.Conversion):
    """What `convert` wrote: its `format`, its `rows`, and `notes` on guesses, filled gaps and surprising types."""

    @property
    def spec(self) -> Any:
        """That of a batch of the rows."""
        return arrow.stored_spec(self.schema.arrow)


@as_tensorflow_errors()
def convert(
    paths: files.Paths,
    output: str | os.PathLike[str],
    *,
    features: Features | None = None,
    options: ReadOptions | None = None,
    to: str | None = None,
    compression: str | None = None,
    partition: str | None = None,
    overwrite: bool = False,
    allow_rounding: bool = False,
    progress: Progress = no_progress,
    beam_args: Sequence[str] = (),
) -> Conversion:
    """Writes the rows of `paths` to `output`. A failure leaves what was at `output` as it was.

    Args:
      paths: files, folders, globs or datasets.
      output: a dataset, or a file whose extension names its format.
      features: the columns to read, as a `tf.io` feature spec. By default all, with inferred types.
      options: how to read the files.
      to: one of OUTPUT_FORMATS, in place of what the extension says.
      compression: of a dataset.
      partition: the one partition of a dataset to add or replace. Of a lake, only that partition is read.
      overwrite: consent to replace a file, or the named partitions of a dataset.
      allow_rounding: round a float that does not fit its dtype, rather than refuse it.
      progress: shows the progress of each pass.
      beam_args: Beam's pipeline arguments, to have a runner's workers write a dataset. By default, no Beam is used.
    """
    done = conversion.convert(
        paths,
        Output(os.fspath(output), to, compression, partition, overwrite),
        options=options,
        allow_rounding=allow_rounding,
        progress=progress,
        converter=None if features is None else _AsFeatures(features),
        cluster=_cluster(beam_args, progress) if beam_args else None,
    )
    return Conversion(**vars(done))


def _cluster(beam_args: Sequence[str], progress: Progress) -> Callable[[str], Workers]:
    from tfparcel.beam import cluster, runner

    return functools.partial(cluster.Cluster, runner.Runner(beam_args), progress=progress)


class _AsFeatures(Converter):
    def __init__(self, features: Features) -> None:
        self._features = files.with_ragged_sequences(features)
        self.columns, self.notes = columns_of(self._features), ()
        self.schema = schema_of(arrow.schema_for(files.batch_spec(self._features)))

    def batches(self, piece: files.Piece) -> Iterator[pa.RecordBatch]:
        spec, to_tensors = files.batch_spec(self._features), files.TensorMaker(self._features)
        for batch in files.read(piece):
            yield arrow.to_arrow(to_tensors(batch), spec)
