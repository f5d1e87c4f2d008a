"""A dataset's part of the manifest, in formats 1 to 3. docs/dataset-format.md is the specification."""

import contextlib
import dataclasses
import json
import operator
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from parcelio import fs, kinds
from parcelio.datasets.info import (
    DEFAULT_KEEP,
    UNNAMED,
    DatasetInfo,
    Form,
    Partition,
    Shard,
    StoredColumn,
    check_compression,
)
from parcelio.datasets.order import partition_key
from parcelio.errors import DataLossError, Error, FailedPreconditionError, InputError, NotFoundError
from parcelio.schema import Field, Schema, spec_trees
from parcelio.store import Change, Lease, Store, Version, check_keep
from parcelio.store.manifest import stays_inside

FORMAT_VERSION = 3
OUTPUT_FORMAT = 1

_MAX_HINTED = 20


def dataset_info(path: fs.Path, version: str | None = None) -> DatasetInfo:
    """The facts of the dataset's current version, or of the one with that id or tag. Only the manifest is read."""
    return _open(fs.normalize(path), lambda store: (store.open(version), None), version)


def leased_info(path: fs.Path, version: str | None = None) -> DatasetInfo:
    """Like `dataset_info`, for a reader: while the result lives, only a purge removes the version's files."""
    return _open(fs.normalize(path), lambda store: store.open_leased(version), version)


def _open(path: str, open_in: Callable[[Store], tuple[Version, Lease | None]], version: str | None) -> DatasetInfo:
    try:
        with _hinting(path, version):
            opened, lease = open_in(kinds.store_of(path, kinds.DATASET))
    except kinds.SplitError:
        try:
            return split_info(path, *open_in(kinds.store_of(kinds.output_of_split(path), kinds.OUTPUT)))
        except NotFoundError as error:
            try:  # one from before the output took the dataset over
                opened, lease = open_in(kinds.store_of(path, kinds.SPLIT))
            except NotFoundError:
                raise error from None
            if opened.kind != kinds.DATASET:
                raise
    return info_of(path, opened, lease=lease)


def split_entries(version: Version) -> dict[str, Any]:
    """What a version of a job's output says of each split, which is all that a dataset's manifest says."""
    if version.kind != kinds.OUTPUT:
        return {}
    number, entries = version.metadata.get("format_version"), version.metadata.get("splits")
    if isinstance(number, int) and number > OUTPUT_FORMAT:
        raise FailedPreconditionError(
            f"{version.directory} has output format {number}, but this tfparcel reads up to {OUTPUT_FORMAT}: upgrade it"
        )
    if not isinstance(entries, dict) or not all(stays_inside(name) and "/" not in name for name in entries):
        raise DataLossError(f"the manifest in {version.directory} describes no job's output")
    return entries


def split_info(path: str, version: Version, lease: Lease | None = None) -> DatasetInfo:
    """The rows that the folder `path` stands for in a version of a job's output."""
    entries, name = split_entries(version), posixpath.basename(kinds.real_path(path))
    if name not in entries:
        others = f"; it has {', '.join(entries)}" if entries else ""
        raise NotFoundError(f"{path} has no rows in version {version.id} of the job's output{others}")
    return info_of(path, dataclasses.replace(version, metadata=entries[name]), lease=lease)


@contextlib.contextmanager
def _hinting(path: str, version: str | None) -> Iterator[None]:
    try:
        yield
    except (InputError, NotFoundError) as error:
        if version is None and type(error) in (InputError, NotFoundError) and (inside := _datasets_in(path)):
            raise type(error)(f"{error}; did you mean {' or '.join(inside)}?") from None
        raise


def _datasets_in(folder: str) -> list[str]:
    """For a hint: `tfparcel transform` puts its rows in folders of its output."""
    with contextlib.suppress(Error):
        paths = (f"{folder}/{name}" for name in fs.list_names(folder)[:_MAX_HINTED])
        return [path for path in paths if kinds.kind_of(path) in kinds.OF_ROWS]
    return []


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a new version is to hold."""

    schema: Schema
    forms: Sequence[Form]
    partitions: Mapping[str, Partition]
    compression: str | None
    metadata: Mapping[str, Any]
    keep: int | None = DEFAULT_KEEP

    @classmethod
    def of(cls, info: DatasetInfo) -> "Contents":
        return cls(info.schema, info.forms, info.partitions, info.compression, info.metadata, info.keep)

    @property
    def shards(self) -> list[Shard]:
        return [shard for partition in self.partitions.values() for shard in partition.shards]

    def unchanged_since(self, base: DatasetInfo | None) -> dict[str, Partition]:
        """The partitions that a reader of the new version gets exactly as one of `base` did."""
        if base is None:
            return {}
        return {name: each for name, each in self.partitions.items() if each is base.partitions.get(name)}

    def entry(self) -> dict[str, Any]:
        """Forms that no shard has any more stay, since they tell what a backfill may look like."""
        # A reader of version 2 would take the default of a list for an empty row.
        is_version_3 = any(field.default and field.kind != "dense" for field in self.schema)
        return {
            "format_version": 3 if is_version_3 else 2,
            "spec": self.schema.tree,
            "fields": [as_stored(field.to_json()) for field in self.schema],
            "forms": [{"fingerprint": f"{form.fingerprint:016x}", "columns": form.columns} for form in self.forms],
            "partitions": {
                name: {"metadata": partition.metadata, "shards": list(map(_listed, partition.shards))}
                for name, partition in sorted(self.partitions.items())
            },
            "compression": self.compression,
            "metadata": dict(self.metadata),
            **({} if self.keep == DEFAULT_KEEP else {"keep": self.keep}),
        }

    def change(self) -> Change:
        names = [shard.name for shard in self.shards]
        return Change(self.entry(), names, self_checked=frozenset(names))


def _listed(shard: Shard) -> dict[str, Any]:
    listed = vars(shard).copy()
    del listed["path"]
    return listed


def info_of(
    path: str, version: Version, ready: Mapping[str, Partition] | None = None, lease: Lease | None = None
) -> DatasetInfo:
    """`ready` are partitions of it that need not be made again."""
    entry = version.metadata
    try:
        if entry["format_version"] > FORMAT_VERSION:
            raise FailedPreconditionError(
                f"{path} has dataset format version {entry['format_version']}, newer than version {FORMAT_VERSION} "
                "that this tfparcel reads; upgrade tfparcel"
            )
        check_compression(entry["compression"])
        if entry["format_version"] == 1:
            return _info_1(path, version, lease)
        return _info_2(path, version, lease, ready or {})
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataLossError(f"the manifest in {version.directory} describes no dataset: {error!r}") from None


def _info_1(path: str, version: Version, lease: Lease | None) -> DatasetInfo:
    entry = version.metadata
    shards = tuple(_shard(each | {"form": 0, "compression": entry["compression"]}, version) for each in entry["shards"])
    return _info(
        path, version, int(entry["fingerprint"], 16), {UNNAMED: Partition(shards, entry["metadata"])}, lease=lease
    )


def _info_2(path: str, version: Version, lease: Lease | None, ready: Mapping[str, Partition]) -> DatasetInfo:
    entry = version.metadata
    fields = tuple(map(Field.from_json, entry["fields"]))
    forms = tuple(
        Form(int(form["fingerprint"], 16), tuple(map(StoredColumn._make, form["columns"]))) for form in entry["forms"]
    )
    partitions = {
        name: ready.get(name)
        or Partition(tuple(_shard(each, version) for each in listed["shards"]), listed["metadata"])
        for name, listed in sorted(entry["partitions"].items(), key=lambda item: partition_key(item[0]))
    }
    info = _info(
        path, version, forms[-1].fingerprint, partitions, listed_fields=fields, listed_forms=forms, lease=lease
    )
    inner_ranks = {field.id: len(field.inner_shape) for field in fields}
    counts = [(len(form.columns), sum(inner_ranks[column.id] for column in form.columns)) for form in forms]
    for shard in info.shards:
        if not fields or (len(shard.column_sizes), len(shard.inner_dims)) != counts[shard.form]:
            raise ValueError(f"the shard {shard.name!r} does not have the columns of its form")
    return info


def _info(path: str, version: Version, fingerprint: int, partitions: dict[str, Partition], **more: Any) -> DatasetInfo:
    entry = version.metadata
    shards = tuple(shard for partition in partitions.values() for shard in partition.shards)
    facts = spec_trees.text_of(entry["spec"]), fingerprint, entry["compression"], shards, entry["metadata"]
    check_keep(keep := entry.get("keep", DEFAULT_KEEP))
    return DatasetInfo(path, version.id, version.directory, *facts, partitions, keep=keep, **more)


def _shard(listed: dict[str, Any], version: Version) -> Shard:
    # The store has checked that the names of its files stay inside their directories.
    name = listed["name"]
    if name not in version.files:
        raise ValueError(f"the shard {name!r} is not among its files")
    size, rows, blocks, checksum, form = numbers = list(map(int, _numbers_of(listed)))
    if min(numbers) < 0 or max(numbers) >= 2**62:
        raise ValueError(f"the shard {name!r} has a number out of range")
    check_compression(listed["compression"])
    sizes, dims = tuple(listed["column_sizes"]), tuple(listed["inner_dims"])
    return Shard(name, size, rows, blocks, checksum, sizes, dims, form, listed["compression"], version.path_of(name))


_numbers_of = operator.itemgetter("size", "rows", "blocks", "checksum", "form")


def as_stored(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """A user's metadata as it will be read back. What JSON cannot hold fails now, and not after hours of writing."""
    stored: dict[str, Any] = json.loads(json.dumps(dict(metadata or {})))
    return stored
