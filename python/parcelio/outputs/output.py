"""One version of a job's output directory, opened."""

import dataclasses
import functools
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from parcelio import fs, kinds
from parcelio.datasets import DatasetInfo, lineage, verifying
from parcelio.datasets.lineage import Origin
from parcelio.datasets.manifest import split_entries, split_info
from parcelio.errors import DataLossError, NotFoundError
from parcelio.outputs import layout, splits
from parcelio.outputs.forgotten import Forgotten
from parcelio.outputs.state import PLAIN, State, StateFile
from parcelio.store import Entry, Lease, Version
from parcelio.store.markers import Listing

REWRITTEN_FROM = "rewritten_from"  # a key of the manifest


@dataclasses.dataclass(frozen=True)
class Output:
    """A transform, the rows that it made, and what the next job needs. Its files stay while it lives."""

    path: str
    stored: Version = dataclasses.field(repr=False)
    origin: Origin
    splits: dict[str, DatasetInfo]
    state: State = dataclasses.field(default_factory=State)
    partition_states: dict[str, State] = dataclasses.field(default_factory=dict)
    # For a split and a partition, which rows of its input it holds. It is missing where that is all, or unknown.
    taken: dict[tuple[str, str], StateFile] = dataclasses.field(default_factory=dict)
    # The rest outlives a rollback: `open_output` takes it from the version that was made last.
    lasting: State = dataclasses.field(default_factory=State)
    forgotten_file: StateFile | None = None
    caches: tuple[str, ...] = ()
    latest: str = ""
    # The splits that are still datasets of their own, as earlier releases wrote them.
    apart: tuple[str, ...] = ()
    leases: tuple[Lease, ...] = dataclasses.field(default=(), repr=False)

    @property
    def version(self) -> str:
        return self.stored.id

    @property
    def ids(self) -> list[str]:
        """Its own, and those of the versions that a purge rewrote it from, if it has deleted rows of theirs."""
        return [*self.stored.metadata.get(REWRITTEN_FROM, ()), self.version]

    @property
    def directory(self) -> str:
        """It holds the transform, in the stock layout."""
        return self.stored.directory

    @property
    def transform_files(self) -> dict[str, Entry]:
        return layout.transform_files(self.stored.files)

    @functools.cached_property
    def forgotten(self) -> Forgotten:
        return Forgotten.read(self.forgotten_file, self.ids)


def open_output(path: fs.Path, version: str | None = None, *, split_names: Collection[str] = ()) -> Output | None:
    """The current version, or the one with that id or tag. None if the directory has no version.

    The current one also stands for the datasets directly inside that a transform made, or that `split_names` names.
    The next commit takes those over.
    """
    store = kinds.store_of(path, kinds.OUTPUT)
    while True:
        listing = store.listing()
        if listing.current is None and version is None:
            return None
        try:
            stored, lease = store.open_leased(version or listing.current.id)  # type: ignore[union-attr]
            output = output_of(store.path, stored, lease)
            if version is None:
                output = _with_lasting(output, listing)
                output = _with_datasets(output, splits.own_datasets(store.path, {*split_names, *output.splits}))
            return output
        except NotFoundError:
            if store.listing().commits == listing.commits:  # or else it was pruned meanwhile
                raise


def output_of(path: str, stored: Version, lease: Lease | None = None) -> Output:
    """A version by itself. One of a plain transform has no rows."""
    entry, leases = stored.metadata, (lease,) if lease else ()
    bare = Origin(path, stored.id, kinds.digest_of_transform(stored.files), {}, {})
    if stored.kind != kinds.OUTPUT:
        return Output(path, stored, bare, {}, latest=stored.id, leases=leases)
    infos = {name: split_info(f"{path}/{name}", stored, lease) for name in split_entries(stored)}
    try:
        return Output(
            path,
            stored,
            Origin.of(entry["origin"]) or bare,
            infos,
            State.from_json(entry["state"], stored),
            {name: State.from_json(each, stored) for name, each in entry["partition_states"].items()},
            {(each["split"], each["partition"]): StateFile.from_json(each, stored) for each in entry["taken"]},
            State.from_json(entry["lasting"], stored),
            entry["forgotten"] and StateFile.from_json(entry["forgotten"], stored),
            tuple(entry["caches"]),
            stored.id,
            leases=leases,
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataLossError(f"the manifest in {stored.directory} describes no job's output: {error!r}") from None


def version_problems(version: Version) -> list[str]:
    """What is wrong with a version, by every checksum."""
    if problems := version.verify():
        return problems
    output = output_of(version.directory.rsplit("/", 2)[0], version)
    return [problem for info in output.splits.values() for problem in verifying.problems_of(info)]


def bitmap_of(rows: np.ndarray) -> StateFile:
    packed = len(rows).to_bytes(8, "little") + np.packbits(rows).tobytes()
    return StateFile.of(zlib.compress(packed, 1), PLAIN)


def bools_of(bitmap: StateFile) -> np.ndarray:
    packed = zlib.decompress(bitmap.read())
    return np.unpackbits(np.frombuffer(packed, np.uint8, offset=8))[: int.from_bytes(packed[:8], "little")].view(bool)


def _with_lasting(output: Output, listing: Listing) -> Output:
    last = listing.last_made(kinds.OUTPUT)
    source = output
    if last not in (None, output.version):
        source = output_of(output.path, *kinds.store_of(output.path, kinds.OUTPUT).open_leased(last))
    lasting: dict[str, Any] = {name: getattr(source, name) for name in ("lasting", "forgotten_file", "caches")}
    return dataclasses.replace(output, **lasting, latest=listing.version_ids[-1], leases=output.leases + source.leases)


def _with_datasets(output: Output, datasets: Mapping[str, DatasetInfo]) -> Output:
    origins = [origin for info in datasets.values() for origin in lineage.origins_of(info).values()]
    # An earlier release recorded a transform's encoding only with its rows.
    own = [origin for origin in (output.origin, *origins) if origin.digest == output.origin.digest]
    return dataclasses.replace(
        output,
        origin=max(own, key=lambda origin: len(origin.columns)),
        splits={**output.splits, **datasets},
        taken={key: file for key, file in output.taken.items() if key[0] not in datasets},
        apart=tuple(datasets),
    )
