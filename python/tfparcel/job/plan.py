"""The first step of a job: decides which partitions it stores, drops and keeps. It opens no data file."""

import dataclasses
import functools
import posixpath
from collections.abc import Iterable, Mapping
from typing import Any

from parcelio import fs
from parcelio.datasets.info import UNNAMED
from parcelio.datasets.lineage import Origin, conflicts
from parcelio.errors import InputError
from parcelio.files.discover.inputs import discover
from parcelio.files.options import ReadOptions
from parcelio.files.plan.parts import Part
from parcelio.files.plan.workers import Workers
from tfparcel.job import inputs
from tfparcel.job.commit import Staging
from tfparcel.job.fingerprints import digest_of
from tfparcel.job.reader import Selection
from tfparcel.job.request import Job
from tfparcel.job.stored import Stored, is_named_after, stored_in
from tfparcel.job.window import Series

# Those that say how a file is read. The others pick partitions, set a limit, or are a part of the transform.
_OPTIONS = sorted({field.name for field in dataclasses.fields(ReadOptions)} - {"where", "memory_limit", "time_unit"})


@dataclasses.dataclass(frozen=True)
class Partition:
    """One partition of the input."""

    name: str
    whole_files: list[Part]
    identity: str  # a digest of its files
    key: str  # of those, and of all else that decides which rows they give to each split


class Plan:
    """Each stored partition is kept, stored again or dropped. Later steps may `renew` those that it keeps."""

    def __init__(self, job: Job, source: inputs.Input, staged: Staging, selection: Selection, workers: Workers) -> None:
        self._job, self._source, self._selection, self._workers = job, source, selection, workers
        self.stored = stored_in(staged.stored)
        self.to_store: dict[str, Partition] = {}
        self.dropped: set[str] = set()
        self.lost: dict[str, str] = {}  # those whose rows it takes consent to drop, and why they have to go

        found = source.partitions(job.partition)
        known = {*found, *self.stored, *(name for one in self.stored.values() for name in one.sources)}
        self.series = Series(known, [job.partition] if job.partition else found)
        self._left = self._outside_window(found, known)
        names = sorted(found.keys() - self._left, key=self.series.place_of)
        self.window = self._partitions({name: found[name] for name in names})  # the oldest first
        if job.partition is not None and job.partition not in self.window:
            raise InputError(
                f"the partition {job.partition!r} is not among the newest {job.window}, so it would be dropped. "
                "Pass a larger --window, or none"
            )
        if not job.analyze_only:
            self._choose(set(staged.splits))
        self.renew([one.name for one in self.kept if not selection.has_chosen(one)], "its rows were chosen otherwise")

    @property
    def kept(self) -> list[Stored]:
        """The stored partitions that stay as they are."""
        names = self.stored.keys() - self.to_store.keys() - self.dropped
        return [self.stored[name] for name in sorted(names, key=self.series.place_of)]

    @property
    def moved(self) -> list[Partition]:
        """The kept partitions whose input is as it was, but is not where or in the version that they record."""
        pairs = ((one, self.window[one.name]) for one in self.kept if one.name in self.window)
        same = ((old, new) for old, new in pairs if old.record.get("identity") == new.identity)
        return [new for old, new in same if old.files != inputs.record_of(new.whole_files)["files"]]

    @functools.cached_property
    def beside_window(self) -> list[Stored]:
        """The stored partitions that belong to the window, and of which the job was given no file."""
        if self._job.is_whole:
            return []
        others = (one for name, one in self.stored.items() if name not in self.window and not self._has_left(one))
        return [one for one in others if not self._overlapping(one, self.window.values())]

    @functools.cached_property
    def recovered(self) -> dict[str, Partition]:
        """Those of `beside_window` whose files are still where and as they were."""
        found = {}
        for one in self.beside_window:
            is_alike = all(one.flags.get(name) == self._job.flags.get(name) for name in _OPTIONS)
            if is_alike and one.lists_all_files and (whole_files := self._source.again(one.files)):
                found[one.name] = whole_files
        return self._partitions(found)

    def is_new(self, name: str) -> bool:
        """Whether a partition to store has rows that were not stored before, as opposed to being encoded again."""
        old = self.stored.get(name)
        if old is None:
            return not any(self._overlapping(self.stored[gone], [self.to_store[name]]) for gone in self.dropped)
        if "identity" in old.record:
            return bool(old.record["identity"] != self.to_store[name].identity)
        return old.files != inputs.record_of(self.to_store[name].whole_files)["files"]

    def unlike(self, origin: Origin) -> list[str]:
        """The kept partitions that the transform of `origin` would encode otherwise."""
        return [one.name for one in self.kept if one.origin and self._is_unlike(one, one.origin, origin)]

    def renew(self, names: Iterable[str], why: str) -> None:
        """Stores those kept partitions again, or else gives them up."""
        for name in names:
            if self._job.analyze_only:
                self._lose(name, f"{why}, and --analyze-only stores none")
            elif name in self.window or name in self.recovered:
                self._store([self.window.get(name) or self.recovered[name]])
            elif not self._replace(self.stored[name]):
                self._lose(name, f"{why}, and the files that it was read from are gone, changed or not known")

    def record_of(self, partition: Partition) -> dict[str, Any]:
        """What tells the next job whether the partition has changed."""
        sources = sorted(set(map(inputs.partition_of, partition.whole_files)))
        facts = {"key": partition.key, "identity": partition.identity, "partitions": sources}
        splits = self._selection.splits
        return (
            facts
            | self._selection.record
            | ({"spellings": splits.spellings(self._selection.features)} if splits else {})
        )

    def _outside_window(self, found: Mapping[str, Any], known: set[str]) -> set[str]:
        job, ages = self._job, self.series.ages
        if job.window is None:
            return set()
        if UNNAMED in found:
            raise InputError(
                f"--window follows partitions, but {found[UNNAMED][0].path} is in none. Keep each day in a folder such "
                "as dt=2026-03-01, or name the day of this input with --partition"
            )
        if odd := next(filter(self.series.is_out_of_order, found), None):
            raise InputError(
                f"--window cannot tell from its name how old the partition {odd!r} is. Name days by numbers, the year "
                "first, as in dt=2026-03-01, or leave it out with --where"
            )
        if key := self.series.unclear_key:
            raise InputError(
                f"--window cannot tell whether {key!r} counts time, as in {next(iter(found))!r}. Name days by their "
                f"dates, as in dt=2026-03-01, or give each {key} a job and an output of its own, with --where"
            )
        # With both flags, the window ends at what is stored, and the lake may be ahead.
        newest = min(ages[name] for name in {job.partition, *self.stored} if name in ages) if job.partition else 0
        return {name for name in known if name in ages and not 0 <= ages[name] - newest < job.window}

    def _choose(self, splits: set[str]) -> None:
        job = self._job
        wanted = [self.window[job.partition]] if job.partition else list(self.window.values())
        self.dropped = {name for name, one in self.stored.items() if self._has_left(one)}
        for name in self.stored.keys() - self.window.keys() if job.is_whole else ():
            if name == UNNAMED:
                self.dropped.add(name)
            elif not self._replace(self.stored[name]):
                self._lose(name, "the input lacks it, and a job with neither --window nor --partition replaces all")
        self._store([one for one in wanted if not self._is_stored(one, splits)])
        for name, one in self.to_store.items():
            if name and name in self.stored and (path := self._left_out(self.stored[name], one)):
                self.lost[name] = f"the job was given some of its files, but not {path}"

    def _left_out(self, old: Stored, new: Partition) -> str | None:
        """A file that `old` was read from, that lies beside those of `new`, and that still counts."""
        given = {inputs.facts_of(whole)["path"] for whole in new.whole_files}
        folders = set(map(posixpath.dirname, given))
        paths = (facts["path"] for facts in old.files if facts["path"] not in given)
        beside = [path for path in paths if posixpath.dirname(path) in folders and fs.is_file(path)]
        if not (beside and old.is_named_by_input):
            return None
        return next((file.path for file in discover(beside).files), None)  # a table keeps files that it has replaced

    def _is_stored(self, partition: Partition, splits: set[str]) -> bool:
        old = self.stored.get(partition.name)
        if old is None or old.flags.get("compression") != self._job.compression:
            return False
        return old.record.get("key") == partition.key and splits <= set(old.splits)

    def _store(self, partitions: list[Partition]) -> None:
        """A row is stored once, so whatever has the same rows under another name goes."""
        new = [one for one in partitions if one.name not in self.to_store]
        self.to_store |= {one.name: one for one in new}
        for old in self.kept if new else ():
            is_kept = old.name not in self.dropped and old.name not in self.to_store
            if is_kept and (same := self._overlapping(old, new)) and not self._replace(old):
                self._lose(old.name, f"it has rows of {same[0].name!r} too, which would then be stored twice")

    def _replace(self, old: Stored) -> bool:
        """Stores its rows in the input's own partitions, if its name is not the user's and all of them are at hand."""
        parts = self._overlapping(old, self.window.values())
        whole_files = [whole for part in parts for whole in part.whole_files]
        here, facts = set(map(inputs.partition_of, whole_files)) - {UNNAMED}, list(map(inputs.facts_of, whole_files))
        is_renamed = any(not is_named_after(one.name, inputs.partition_of(one.whole_files[0])) for one in parts)
        if not old.is_named_by_input or (is_renamed and old.name != UNNAMED):
            return False
        if not all(source in here or source in self._left for source in old.sources - {UNNAMED}):
            return False
        if UNNAMED in old.sources and not (old.lists_all_files and all(one in facts for one in old.files)):
            return False
        self.dropped.add(old.name)
        self._store(parts)
        return True

    def _lose(self, name: str, why: str) -> None:
        self.dropped.add(name)
        self.lost[name] = why

    def _has_left(self, old: Stored) -> bool:
        if old.name in self.series.ages:
            return old.name in self._left
        return old.is_named_by_input and old.sources <= self._left

    def _overlapping(self, old: Stored, partitions: Iterable[Partition]) -> list[Partition]:
        is_unlisted = old.name == UNNAMED and old.files and not old.lists_all_files and not old.record
        return [one for one in partitions if is_unlisted or any(map(old.shares_rows_with, one.whole_files))]

    def _is_unlike(self, old: Stored, then: Origin, now: Origin) -> bool:
        job = self._job
        if then.digest == now.digest and not (then.columns and now.columns):
            return False
        if then.columns != now.columns or (job.apply and any(conflicts([then, now]))):
            return True
        if job.analyze_only or not (job.is_whole or job.refresh):
            return False
        # A token that was unknown then may have an id now.
        grown = {
            name for name, one in then.vocabularies.items() if one.digest != now.vocabularies.get(name, one).digest
        }
        is_spared = job.refresh and grown <= set(old.record.get("known", ()))
        return bool(grown) and not is_spared and old.name in self.window | self.recovered

    def _partitions(self, groups: Mapping[str, list[Part]]) -> dict[str, Partition]:
        options = [self._job.flags.get(name) for name in _OPTIONS]
        found = {}
        for name, identity in self._source.identify(groups, self._workers).items():
            found[name] = Partition(name, groups[name], identity, digest_of(identity, options, self._selection.record))
        return found
