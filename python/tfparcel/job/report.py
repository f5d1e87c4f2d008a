"""What a job says that it did."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from parcelio.datasets import DatasetInfo
from tfparcel.job.encode import Encoded, EncodedPartition


@dataclasses.dataclass(frozen=True)
class JobResult:
    """What `run_transform` published and stored.

    Attributes:
      transform_version: None after applying a directory as stock tf.Transform wrote it.
      data_path: the dataset, or the first split. It, `data_version`, `rows` and `spec` are None with `analyze_only`.
      rows: how many this job stored, in all splits.
      published: False if the job would have changed nothing.
      partitions: the names of those "analyzed", "stored", "dropped" and "kept".
      statistics: how many analyzers' results were "computed", and how many "kept".
      vocabularies: for each, what `stable_ids` did, and each split's "unknown" share.
      absent_inputs: with `apply`, the inputs that the data lacks.
      omitted_outputs: the outputs that need those, and were left out.
      unknown_tokens: with `apply`, each vocabulary's "unknown" tokens, all "tokens", and their "share".
      splits: the "path", "version" and "rows" of each.
      cache: how many partitions were "found" analyzed, and how many "analyzed" now.
      notes: what the command prints as notes.
    """

    transform_path: str
    transform_version: str | None
    data_path: str | None = None
    data_version: str | None = None
    rows: int | None = None
    spec: Any = None
    published: bool = True
    partitions: Mapping[str, Sequence[str]] | None = None
    statistics: Mapping[str, int] | None = None
    vocabularies: Mapping[str, Any] | None = None
    absent_inputs: tuple[str, ...] = ()
    omitted_outputs: tuple[str, ...] = ()
    unknown_tokens: Mapping[str, Any] | None = None
    splits: Mapping[str, Any] | None = None
    cache: Mapping[str, int] | None = None
    notes: tuple[str, ...] = ()


def with_rows(
    result: JobResult,
    encoded: Sequence[EncodedPartition],
    versions: Mapping[str, DatasetInfo],
    *,
    is_split: bool,
    is_applied: bool,
) -> JobResult:
    """`versions` are those of each split after the commit."""
    splits, whole = {name: Encoded() for name in versions}, Encoded()
    for partition in encoded:
        for split, own in zip(splits.values(), partition.splits, strict=True):
            split.merge(own)
            whole.merge(own)
    vocabularies = {name: dict(facts) for name, facts in (result.vocabularies or {}).items()}
    for name in sorted(whole.tokens):
        shares = {split: _share(*one.tokens[name]) for split, one in splits.items() if name in one.tokens}
        vocabularies.setdefault(name, {})["unknown"] = shares
    unknown = {
        name: {"unknown": count, "tokens": total, "share": _share(count, total)}
        for name, (count, total) in sorted(whole.tokens.items())
    }
    written = {
        name: {"path": one.path, "version": one.version, "rows": splits[name].rows} for name, one in versions.items()
    }
    first = next(iter(versions.values()))
    return dataclasses.replace(
        result,
        data_path=first.path,
        data_version=first.version,
        rows=whole.rows,
        vocabularies=vocabularies,
        unknown_tokens=unknown if is_applied else None,
        splits=written if is_split else None,
    )


def _share(count: int, total: int) -> float:
    return count / max(total, 1)
