"""Deletes rows: rewrites the shards that hold them, and on request purges the older versions that still do."""

import contextlib
import dataclasses
import datetime
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from parcelio import fs, kinds
from parcelio.datasets.changes import commit_contents
from parcelio.datasets.edits import partition_of
from parcelio.datasets.finding import Search
from parcelio.datasets.info import DatasetInfo, Partition, Shard, form_of
from parcelio.datasets.manifest import Contents, info_of, leased_info
from parcelio.datasets.matching import IncomparableError
from parcelio.datasets.plan import plan_of
from parcelio.datasets.readers import new_reader
from parcelio.datasets.shard_writer import ShardWriter
from parcelio.datasets.verifying import version_problems
from parcelio.errors import DataLossError, FailedPreconditionError, NotFoundError, PermissionDeniedError
from parcelio.store import Store, deferring_failure

# The note on a version that could not be searched. Any other is made by `note_of`.
UNKNOWN_ROWS = b"?"


@dataclasses.dataclass(frozen=True)
class Deletion:
    """What `delete_rows` did.

    Attributes:
      rows: how many it removed from the current version.
      version: the id of the version that is current now.
      purged: the ids of the older versions that it removed.
      rewritten_tags: the tags that those had, each with the id of the version that took its place without the rows.
      ended_tags: the tags that others gave to those while it ran, each with the id that it named.
      left_in: after a purge, the metadata, defaults, partitions' names and transforms' keys that still spell a value.
    """

    rows: int
    version: str
    purged: tuple[str, ...] = ()
    rewritten_tags: dict[str, str] = dataclasses.field(default_factory=dict)
    ended_tags: dict[str, str] = dataclasses.field(default_factory=dict)
    left_in: tuple[str, ...] = ()


def delete_found(opened: DatasetInfo, finder: Search, *, purge: bool, keep: int | None) -> Deletion:
    """`delete_rows` for a plain dataset, whose current version is `opened`."""
    store, started = kinds.store_of(opened.path, kinds.DATASET), time.monotonic()
    if purge:
        store.require_no_writes()
        if versions_to_purge(store, finder):
            store.require_sound(version_problems)
    with store.begin(conditional=True) as attempt:
        rewriter, searched = Rewriter(finder, attempt.directory, purge), set[str]()

        def contents_after(base: DatasetInfo | None) -> Contents | None:
            contents = rewriter.without_rows(base or opened)
            unsearched = store.listing().kept.keys() - searched
            searched.update(unsearched)
            for found in _search(store, finder, unsearched):
                if found.problem or len(found.rows):
                    store.mark_deleted(found.id, UNKNOWN_ROWS if found.problem else note_of(found.rows))
            return contents

        current = commit_contents(attempt, contents_after, keep, opened)
    done = Deletion(rewriter.rows, current.version)
    if purge:
        done = purge_versions(store, finder, done)
        abort_uploads(store.path, started)
    return done


def abort_uploads(path: str, purge_started: float) -> None:
    """The parts of a dead upload may hold the rows too."""
    with deferring_failure(path):
        fs.abort_uploads(path, datetime.timedelta(seconds=time.monotonic() - purge_started))


class Found(NamedTuple):
    """The result of searching one version."""

    id: str
    rows: np.ndarray  # the numbers of those that match
    is_in_names: bool = False  # of partitions
    problem: str | None = None  # why it could not be searched


def _search(store: Store, finder: Search, version_ids: Iterable[str]) -> Iterator[Found]:
    for version_id in version_ids:
        try:
            with contextlib.suppress(NotFoundError):  # it has been pruned
                info = leased_info(store.path, version_id)
                yield Found(version_id, finder.rows(info), any(map(finder.is_in_name, info.partitions)))
        except (IncomparableError, DataLossError, FailedPreconditionError, PermissionDeniedError) as error:
            yield Found(version_id, np.empty(0, np.int64), problem=str(error))


def versions_to_purge(store: Store, finder: Search, *, only_tagged_must_tell: bool = False) -> list[Found]:
    """The versions that hold the values. It refuses if one that is kept, or that is tagged, cannot be searched."""
    listing = store.listing()
    found = list(_search(store, finder, listing.readable))
    places, needed = [], {tag.id for tag in listing.tags.values()} if only_tagged_must_tell else listing.kept
    for each in found:
        if each.problem and each.id in needed:
            tags = "".join(f", tagged {name}" for name, tag in sorted(listing.tags.items()) if tag.id == each.id)
            places.append(f"version {each.id}{tags}: {each.problem}")
    if places:
        raise FailedPreconditionError(
            f"cannot purge {store.path}, because of " + "; and ".join(places) + ". To give up older versions, remove "
            f"their tags (tfparcel tag --remove), and run: tfparcel prune {store.path} --keep 1"
        )
    return [each for each in found if each.problem or len(each.rows) or each.is_in_names]


def purge_versions(store: Store, finder: Search, done: Deletion, *, only_tagged_must_tell: bool = False) -> Deletion:
    current = store.current()
    doomed, rewritten = [], dict[str, str]()
    for found in versions_to_purge(store, finder, only_tagged_must_tell=only_tagged_must_tell):
        if found.id == current.id:
            if len(found.rows):
                raise FailedPreconditionError(f"another write has put such rows into {store.path}: delete them again")
            continue
        tags = [name for name, version_id in store.tags().items() if version_id == found.id]
        replacement = _rewrite(store, finder, found) if tags else None
        if replacement or not tags:
            doomed.append(found.id)
        if replacement:
            rewritten |= dict.fromkeys(tags, replacement)
    ended = store.purge(doomed)
    datasets = [kept for kept in store.versions() if kept.kind == kinds.DATASET]
    left_in = {place for kept in datasets for place in finder.mentions(info_of(store.path, kept))}
    return Deletion(done.rows, current.id, tuple(doomed), rewritten, ended, tuple(sorted(left_in)))


def _rewrite(store: Store, finder: Search, found: Found) -> str | None:
    """Puts a version without the rows in the place of a tagged one. Returns its id, or None if nothing is to go."""
    version = store.open(found.id)
    with store.begin(conditional=True) as attempt:
        contents = Rewriter(finder, attempt.directory, True).without_rows(info_of(store.path, version))
        if contents is None:
            return None
        note = note_after(store.deletion_notes(found.id), found.rows)
        return attempt.commit_in_place_of(version, contents.change(), note).id


def note_of(rows: np.ndarray) -> bytes:
    """Row numbers, and never the values, which a purge must leave nowhere."""
    return zlib.compress(np.diff(rows, prepend=0).astype("<i8").tobytes(), 1)


def note_after(notes: list[bytes], removed: np.ndarray) -> bytes | None:
    """The note for the rows of earlier deletions that a version still has once it has lost the rows `removed`."""
    try:
        noted = [np.frombuffer(zlib.decompress(note), "<i8").cumsum() for note in notes]
    except (zlib.error, ValueError):
        return UNKNOWN_ROWS
    left = np.setdiff1d(np.concatenate([removed, *noted]), removed)
    return note_of(left - np.searchsorted(removed, left)) if len(left) else None


class Rewriter:
    """Writes shards again without the rows that match, and keeps them for a commit that must be tried again."""

    def __init__(self, finder: Search, directory: str, purge: bool) -> None:
        """With `purge`, a partition that is named after a value goes with its last row."""
        self.rows = 0
        self._finder = finder
        self._directory = directory
        self._purge = purge
        self._written: dict[tuple[str, int, str], list[Shard]] = {}

    def without_rows(self, info: DatasetInfo) -> Contents | None:
        """None if that is the version as it is."""
        forms, partitions, self.rows = list(info.forms), {}, 0
        for name, partition in info.partitions.items():
            shards: list[Shard] = []
            for shard in partition.shards:
                if not (masks := self._finder.masks(info, shard)):
                    shards.append(shard)
                    continue
                self.rows += sum(int(mask.sum()) for mask in masks)
                rest, form = self._rest_of(info, shard, masks), form_of(info.schema, info.fingerprint)
                shards += partition_of(rest, form, forms, shard.compression, {}).shards
            if shards or not (self._purge and self._finder.is_in_name(name)):
                partitions[name] = Partition(tuple(shards), partition.metadata)
        if not self.rows and len(partitions) == len(info.partitions):
            return None
        return dataclasses.replace(Contents.of(info), forms=forms, partitions=partitions)

    def _rest_of(self, info: DatasetInfo, shard: Shard, masks: list[np.ndarray]) -> list[Shard]:
        key = shard.path, info.fingerprint, repr(info.schema)
        if key not in self._written:
            reader = new_reader(info.schema, plan_of([dataclasses.replace(info, shards=(shard,))], info.schema))
            with ShardWriter(self._directory, info.schema, info.fingerprint, shard.compression) as writer:
                start = 0
                for mask in masks:
                    if not mask.all():
                        writer.copy(reader, np.flatnonzero(~mask).astype(np.int64) + start)
                    start += len(mask)
                self._written[key] = writer.close()
        return self._written[key]
