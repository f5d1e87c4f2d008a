"""Takes raw values out of a version's vocabularies and state, and out of a job's caches. No other id moves."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio import fs
from parcelio.datasets import lineage
from parcelio.datasets.lineage import Origin
from parcelio.datasets.manifest import Contents
from parcelio.outputs.finding import RawFinder, used_ids
from parcelio.outputs.graphs import graphs
from parcelio.outputs.output import Output
from parcelio.outputs.state import LINES, PLAIN, SUMMARY, TOKENS, State, StateFile
from parcelio.outputs.transaction import Transaction, copy_transform
from parcelio.stats import Summary, tokens

# The second form is a file that a killed job left unfinished.
_CACHE_ENTRY = re.compile(r"[0-9a-f]{16,}(\.[0-9a-f]+)?\.(json|arrows)|\.[0-9a-f]{32}\..*\.part")


@dataclasses.dataclass(frozen=True)
class Purge:
    """The plan of a purge: what is to go from every version."""

    finder: RawFinder
    tokens: Mapping[str, pa.Array]  # for each vocabulary that the column feeds
    derived: Collection[str]  # of those, the ones whose tokens are made from the values
    mixed: Collection[str]  # of those, the ones that also take other columns, so that not all their tokens can be made

    @classmethod
    def of(cls, finder: RawFinder, current: Output, searched: Iterable[Output]) -> "Purge":
        """Of tokens that are made from the values, such as lowercase names, those go that no other row has."""
        found: dict[str, list[pa.Array]] = {}
        derived, mixed = set[str](), set[str]()
        for output in searched:
            maker = finder.maker(output)
            uses, made = maker.uses, maker.graph.tokens_of(finder.column, finder.tokens)
            own_derived = set(uses.derived.values()) - set(uses.lookups.values())
            derived, mixed = derived | own_derived, mixed | (own_derived - made.keys())
            for name in uses.vocabularies:
                found.setdefault(name, []).extend([finder.tokens, *([made[name]] if name in made else [])])
            for name, own in maker.graph.crossed_tokens(finder.column, finder.tokens).items():  # its rows may have gone
                found[name].append(own)
            for name, own in _tokens_in_rows(finder, output, uses.derived, are_matches=True):
                found[name].append(own)
        gone = {name: pc.unique(pa.concat_arrays(arrays)) for name, arrays in found.items()}
        uses = finder.maker(current).uses
        for name, others in _tokens_in_rows(finder, current, {**uses.derived, **uses.lookups}, are_matches=False):
            gone[name] = gone[name].filter(pc.invert(pc.is_in(gone[name], others)))
        return cls(finder, gone, derived, mixed)

    @property
    def plain_vocabularies(self) -> list[str]:
        """Those whose tokens are the raw values."""
        return sorted(self.tokens.keys() - self.derived)

    def is_in(self, output: Output) -> bool:
        """Whether a version has the values anywhere but in its rows."""
        graph = self.finder.maker(output).graph
        states = [output.state, output.lasting, *output.partition_states.values()]
        return (
            graph.embeds(self.finder.column, self.finder.tokens)
            or bool(graph.without(self.tokens))
            or any(self._purged(state, {}) != state for state in states)
        )

    def stage(self, transaction: Transaction, contents: dict[str, Contents]) -> None:
        """Gives the transaction its base's transform and state without them, and updates the lineage in `contents`."""
        base = transaction.base
        assert base is not None
        changed = self.finder.maker(base).graph.without(self.tokens)
        assets = {str(entry.sha256): changed[name] for name, entry in base.stored.files.items() if name in changed}
        transaction.state = self._purged(transaction.state, assets)
        transaction.lasting = self._purged(transaction.lasting, assets)
        for name, state in transaction.partition_states.items():
            transaction.partition_states[name] = self._purged(state, assets)
        if changed:
            copy_transform(base, transaction.directory, changed)
            origin = graphs("a purge").open_graph(transaction.directory).origin()
            origin = dataclasses.replace(origin, path=base.origin.path, version=base.origin.version)
            transaction.set_transform(origin, is_checked=False)
            contents.update({name: _restamped(each, base.origin, origin) for name, each in contents.items()})

    def _purged(self, state: State, assets: Mapping[str, bytes]) -> State:
        """`assets` are the new contents of vocabularies, by their old digests."""
        files = {name: self._purged_file(file, assets) for name, file in state.files.items()}
        return State(state.record, {name: file for name, file in files.items() if file})

    def _purged_file(self, file: StateFile, assets: Mapping[str, bytes]) -> StateFile | None:
        column, gone = self.finder.column, self.tokens.get(file.vocabulary or "", self.finder.tokens)
        if file.kind == SUMMARY:
            summary = Summary.from_bytes(content := file.read())
            summary.forget(column, gone.to_pylist())
            return file if (new := summary.to_bytes()) == content else file.holding(new)
        if file.sha256 in assets:
            return file.holding(assets[file.sha256])
        if file.kind == PLAIN or not (column in file.inputs or file.vocabulary in self.tokens):
            return file
        if file.kind == LINES:  # the transform's own file has just been searched, so this one is that, or unused
            return file if file.vocabulary in self.tokens else None
        if file.kind != TOKENS:
            return None
        table = file.table()
        if file.vocabulary in self.mixed and "id" not in table.column_names:
            return None  # counts may have tokens with no id that were made from the values
        is_gone = pc.is_in(tokens.as_bytes(table["token"]), gone)
        if not pc.any(is_gone).as_py():
            return file
        if "id" not in table.column_names:
            return file.holding(table.filter(pc.invert(is_gone)))
        place = table.column_names.index("token")
        kept = table["token"].take(pa.array(np.arange(len(table)), mask=is_gone.to_numpy()))
        return file.holding(table.set_column(place, "token", kept))


def empty_caches(directories: Iterable[str]) -> None:
    """Their entries are named by digests, and do not say which columns they were computed from."""
    for directory in directories:
        for name in filter(_CACHE_ENTRY.fullmatch, fs.list_names(directory)):
            fs.remove(f"{directory}/{name}")


def _tokens_in_rows(
    finder: RawFinder, output: Output, columns: Mapping[str, str], *, are_matches: bool
) -> Iterable[tuple[str, pa.Array]]:
    """For each column of ids, its vocabulary, and the tokens in the rows that match, or in the others."""
    for column, vocabulary in columns.items():
        used = [
            used_ids(info, partition, column, rows)
            for info in output.splits.values()
            for name, partition in info.partitions.items()
            if (rows := finder.mask(info, name) == are_matches).any()
        ]
        table = finder.maker(output).graph.ids(vocabulary)
        is_used = np.isin(table["id"].to_numpy(), np.concatenate([np.zeros(0, np.int64), *used]))
        yield vocabulary, table["token"].filter(is_used).combine_chunks()


def _restamped(contents: Contents, old: Origin, new: Origin) -> Contents:
    """Rows that were alike to the transform before it lost some tokens are so after it.

    A stable vocabulary's history shows that by itself. A stock one is a part of its columns' digests.
    """

    def restamp(metadata: Mapping[str, Any]) -> dict[str, Any]:
        own = Origin.of(metadata)
        if own is None or lineage.fault_of(old, [own]):
            return dict(metadata)
        columns = {name: digest for name, digest in new.columns.items() if name in own.columns or not own.columns}
        return {**metadata, **dataclasses.replace(own, digest=new.digest, columns=columns).metadata}

    partitions = {
        name: dataclasses.replace(each, metadata=restamp(each.metadata)) for name, each in contents.partitions.items()
    }
    return dataclasses.replace(contents, partitions=partitions, metadata=restamp(contents.metadata))
