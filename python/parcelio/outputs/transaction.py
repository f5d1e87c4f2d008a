"""A change to a job's output directory, which is staged piece by piece and committed once."""

import contextlib
import dataclasses
import json
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from parcelio import fs, kinds
from parcelio.datasets import DatasetInfo, lineage
from parcelio.datasets.edits import Edits, Rows
from parcelio.datasets.lineage import Origin
from parcelio.datasets.manifest import OUTPUT_FORMAT, Contents, as_stored
from parcelio.errors import DataLossError, InputError
from parcelio.outputs import layout, splits
from parcelio.outputs.mirror import Mirror
from parcelio.outputs.output import REWRITTEN_FROM, Output, bitmap_of, output_of, version_problems
from parcelio.outputs.splits import ConflictError
from parcelio.outputs.state import FOLDER, State, StateFile
from parcelio.outputs.survey import require_replaceable
from parcelio.store import Attempt, Change, Version, check_keep, faults
from parcelio.store.markers import MIRROR

DEFAULT_KEEP = kinds.DEFAULT_KEEP[kinds.OUTPUT]


@contextlib.contextmanager
def begin(path: fs.Path, base: Output | None, *, conditional: bool = False) -> Iterator["Transaction"]:
    """Starts a change of `base`. Leaving the block discards it unless it was committed.

    With `conditional`, it refuses now a file system on which another commit could come between unnoticed. Without,
    only a commit that keeps some of the base's files does.
    """
    store = kinds.store_of(path, kinds.OUTPUT)
    with store.begin(conditional=conditional) as attempt:
        yield Transaction(attempt, base)


class Transaction:
    """A staged change of an output. What is not set, put or dropped is kept. Shards are written in `directory`."""

    def __init__(self, attempt: Attempt, base: Output | None) -> None:
        self.base = base
        self.id, self.directory = attempt.id, attempt.directory
        self.store = kinds.store_of(attempt.store.path, kinds.OUTPUT)
        self.state = base.state if base else State()
        self.partition_states = dict(base.partition_states) if base else {}
        self.taken = dict(base.taken) if base else {}
        self.lasting = base.lasting if base else State()
        self.forgotten_file = base.forgotten.file() if base else None
        self._caches = list(base.caches) if base else []
        self._attempt = attempt
        self._origin: Origin | None = None
        self._is_checked = False
        self._kept = {name: Contents.of(info) for name, info in base.splits.items()} if base else {}
        self._edits: dict[str, Edits] = {}
        # The current version and the one made last, as the commit must find them.
        self._expected = (base.version, base.latest) if base else None
        self._shareable = base.stored if base else None
        self._unchanged = self._entry(self._kept) if base else None

    def set_transform(self, origin: Origin, *, is_checked: bool = True) -> None:
        """Says that the stock layout in `directory` is the new transform. Only a purge's needs no check of the rows."""
        self._origin, self._is_checked = origin, is_checked

    def put(self, split: str, partition: str, rows: Rows) -> None:
        """Adds or replaces a partition."""
        if split in splits.RESERVED:
            raise InputError(f"{self.store.path}/{split} belongs to the transform, so it cannot hold rows")
        self._edits.setdefault(split, Edits()).put(partition, rows)
        self.taken.pop((split, partition), None)
        if rows.taken is not None and not rows.taken.all():
            self.taken[split, partition] = bitmap_of(rows.taken)

    def drop(self, partition: str, split: str | None = None) -> None:
        """From one split, or from all."""
        for name in [split] if split else {*self._kept, *self._edits}:
            self._edits.setdefault(name, Edits()).drop(partition)

    def drop_split(self, split: str) -> None:
        self._kept.pop(split, None)
        self._edits.pop(split, None)

    def rewrite(self, split: str, contents: Contents) -> None:
        """Gives a split other contents, made from those that it has."""
        self._kept[split] = contents

    def restamp(self, metadata_of: Callable[[str, Mapping[str, Any]], Mapping[str, Any]]) -> None:
        """Gives each partition that is kept the metadata that follows from its name and from what it has."""
        for split, contents in self._kept.items():
            partitions = {
                name: dataclasses.replace(each, metadata=as_stored(metadata_of(name, each.metadata)))
                for name, each in contents.partitions.items()
            }
            self._kept[split] = dataclasses.replace(contents, partitions=partitions)

    def add_cache(self, directory: str) -> None:
        """Notes a cache of the job's, which a purge must empty."""
        if directory not in self._caches:
            self._caches.append(directory)

    def check(self, coming: Iterable[Origin] = ()) -> None:
        """Refuses rows that the transform did not make: those that are put, and those of the origins `coming`."""
        origin = self._origin or (self.base.origin if self.base else None)
        assert origin, "a first version needs a transform"
        put = (Origin.of(rows.metadata) for edits in self._edits.values() for rows in edits.puts.values())
        new = [*coming, *filter(None, put)]
        if fault := lineage.fault_of(origin, new):
            raise InputError(
                f"these rows cannot join {self.store.path}, since its transform, {origin}, did not make them: {fault}. "
                "Store them in another directory, or apply that transform"
            )
        # What an earlier release left unlike may stay so until a job adds to it.
        for split, kept in self._kept.items() if new or self._is_checked else ():
            path = f"{self.store.path}/{split}"
            for name, other in lineage.origins_in(self._edits.get(split, Edits()).kept(kept)).items():
                if fault := lineage.fault_of(origin, [other]):
                    rows = f"the partition {name!r} of {path}" if name else f"the rows of {path}"
                    raise InputError(
                        f"{rows} would lie beside {origin}, which did not make {'it' if name else 'them'}: {fault}. "
                        "Store all the rows again with --overwrite, or write to another directory"
                    )

    def commit(self, keep: int | None = DEFAULT_KEEP, *, conditional: bool = False) -> Output:
        """Publishes it, and then prunes. If nothing differs, it publishes nothing and returns the base."""
        check_keep(keep)
        self.check()
        contents = self._contents()
        if self.base and self._origin is None and self._entry(contents) == self._unchanged:
            self._require_base(self.store.current())
            if self.store.listing().having(MIRROR):  # the writer that made it was cut short
                with Mirror(self.store) as mirror:
                    mirror.catch_up()
            return self.base
        require_replaceable(self.store)
        if self.base and self.base.apart:
            self._shareable = self.take_over(self.base).stored
            self._expected = (self._shareable.id, self._shareable.id)
        self._require_base(self.store.current() if self.store.listing().current else None)
        for name in contents:
            splits.link(f"{self.store.path}/{name}")
        return self.publish(keep, conditional)

    def commit_in_place_of_base(self, deletion_note: bytes | None) -> Version:
        """For a purge: the base is an older version, whose place in the history and whose tags the new one takes."""
        assert self.base is not None
        change = self._stage(self._contents())
        if deletion_note:
            change.metadata[REWRITTEN_FROM] = self.base.ids
        return self._attempt.commit_in_place_of(self.base.stored, change, deletion_note)

    @staticmethod
    def take_over(output: Output) -> Output:
        """Commits as one version what `output` stands for: a transform, and datasets of their own in its directory.

        No reader gets other rows for it, so a kill between the steps does no harm: a folder is its own dataset until
        it has been linked, and the next commit takes it over again.
        """
        with kinds.store_of(output.path, kinds.OUTPUT).begin() as attempt:
            for name in output.apart:
                _bring_shards(output.splits[name], attempt.directory)
            whole = Transaction(attempt, output).publish(None)
        for name in output.apart:
            splits.link(f"{output.path}/{name}", output.splits[name].version)
        return whole

    def publish(self, keep: int | None, conditional: bool = False) -> Output:
        """The last step of `commit`."""
        change = self._stage(self._contents())
        conditional = conditional or bool(set(change.files) - fs.list_files(self.directory).keys())

        def change_of(current: Version | None) -> Change:
            self._require_base(current)
            return change

        with Mirror(self.store) as mirror:
            with mirror.committing(self.id):
                version = self._attempt.commit_change(change_of, keep=None, conditional=conditional)
            mirrored = mirror.catch_up_after(self.id)
        self.store.tidy(keep, as_of=mirrored, known=[version], verify=version_problems)
        return output_of(self.store.path, version)

    def _require_base(self, current: Version | None) -> None:
        if (current and (current.id, self.store.version_ids()[-1])) != self._expected:
            raise ConflictError.at(self.store.path)

    def _contents(self) -> dict[str, Contents]:
        found: dict[str, Contents | None] = dict(self._kept)
        for name, edits in self._edits.items():
            found[name] = edits.apply(found.get(name), f"{self.store.path}/{name}")
        return {name: contents for name, contents in found.items() if contents}

    def _states(self, contents: Mapping[str, Contents]) -> tuple[dict[str, State], dict[tuple[str, str], StateFile]]:
        """`partition_states` and `taken`, less what belongs to partitions that have gone."""
        stored = {(split, name) for split, each in contents.items() for name in each.partitions}
        names = {name for _, name in stored}
        return (
            {name: state for name, state in sorted(self.partition_states.items()) if name in names},
            {key: file for key, file in sorted(self.taken.items()) if key in stored},
        )

    def _entry(self, contents: Mapping[str, Contents]) -> dict[str, Any]:
        origin = self._origin or (self.base and self.base.origin)
        assert origin, "a first version needs a transform"
        states, taken = self._states(contents)
        entry: dict[str, Any] = {
            "format_version": OUTPUT_FORMAT,
            "origin": origin.metadata,
            "splits": {name: each.entry() for name, each in contents.items()},
            "state": self.state.to_json(),
            "partition_states": {name: state.to_json() for name, state in states.items()},
            "taken": [{"split": key[0], "partition": key[1], **file.to_json()} for key, file in taken.items()],
            "lasting": self.lasting.to_json(),
            "forgotten": self.forgotten_file and self.forgotten_file.to_json(),
            "caches": self._caches,
        }
        return dict(json.loads(json.dumps(entry)))

    def _stage(self, contents: Mapping[str, Contents]) -> Change:
        """Writes the files that the new version cannot share."""
        if self._origin is None:
            assert self.base is not None
            copy_transform(self.base, self.directory, {})
        states, taken = self._states(contents)
        listed = [file for state in (self.state, self.lasting, *states.values()) for file in state.files.values()]
        files = {file.name: file for file in (*listed, *taken.values(), self.forgotten_file) if file}
        for name, file in files.items():
            if not (self._shareable and name in self._shareable.files):
                fs.make_directory(f"{self.directory}/{FOLDER}")
                fs.create(f"{self.directory}/{name}", file.read())
        shards = [shard.name for each in contents.values() for shard in each.shards]
        transform = layout.transform_files(fs.list_files(self.directory))
        return Change(self._entry(contents), [*transform, *files, *shards], self_checked=frozenset(shards))


def copy_transform(output: Output, directory: str, replaced: Mapping[str, bytes]) -> None:
    """Every version has the transform's files in its own directory, so that stock code can read it there."""
    kept = {name: entry for name, entry in output.transform_files.items() if name not in replaced}
    fs.copy_files(output.directory, directory, kept)
    for name, fault in faults(directory, kept).items():
        raise DataLossError(f"{output.directory}/{name} {fault}")
    for name, content in replaced.items():
        fs.make_directory(posixpath.dirname(f"{directory}/{name}"))
        fs.create(f"{directory}/{name}", content)


def _bring_shards(info: DatasetInfo, directory: str) -> None:
    for shard in info.shards:
        if not (fs.is_local(directory) and _hard_link(shard.path, f"{directory}/{shard.name}")):
            fs.copy(shard.path, f"{directory}/{shard.name}")


def _hard_link(source: str, destination: str) -> bool:
    try:
        os.link(source, destination)
    except OSError:  # another disk, or one without links
        return False
    return True
