"""Finds the rows that a transform made from some raw values, and never the rows of another value.

A stored column tells if it is a copy of the raw one, or its ids, where the value had an id when the rows were made.
Otherwise the partition's input is read again.
"""

import contextlib
import dataclasses
import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio import fs, kinds
from parcelio.arrow import lists
from parcelio.datasets import DatasetInfo, Partition, Shard, lineage
from parcelio.datasets.finding import blocks_of
from parcelio.datasets.lineage import Origin
from parcelio.datasets.matching import IncomparableError, Values
from parcelio.datasets.mentions import mentions
from parcelio.datasets.order import parts_of
from parcelio.errors import InputError, NotFoundError
from parcelio.files.columns import Column
from parcelio.outputs import inputs
from parcelio.outputs.forgotten import text_of
from parcelio.outputs.graphs import Graph, Uses, graphs
from parcelio.outputs.output import Output, bools_of, open_output
from parcelio.schema import dtypes
from parcelio.schema.from_arrow import schema_of

_PURPOSE = "deleting rows that a transform made"


@dataclasses.dataclass(frozen=True)
class Maker:
    """A transform that made some rows, or that encodes alike."""

    graph: Graph
    uses: Uses
    origin: Origin


class RawFinder:
    """A `datasets.finding.Search` by a raw column. It looks at a partition once, however many versions share it."""

    def __init__(self, first: Output | DatasetInfo, column: Any, values: Any) -> None:
        """`first` is the current version, whose transform says what the column is called and how it is read."""
        if not isinstance(column, str):
            raise InputError(f"rows that a transform made are found by the name of a raw column, not by {column!r}")
        self._graphs: dict[str, Graph] = {}
        self._uses: dict[str, Uses] = {}
        self._outputs: dict[str, Output] = {}
        self._found: dict[tuple[str, ...], np.ndarray] = {}
        self.column = column
        if isinstance(first, Output):
            maker: Maker | None = self.maker(first)
        else:
            maker = self._recorded(first, [*lineage.origins_of(first).values()][-1])
        if maker is None:
            raise InputError(
                f"the transform that made {first.path} is gone, so nothing shows what its columns hold. To delete by "
                "the stored numbers, first copy the rows with `tfparcel convert`"
            )
        self.column, self._uses = maker.graph.raw_name(column), {}
        feature = maker.graph.uses(self.column).column
        self.is_known = feature is not None  # or else it is once some input turns out to have the column
        self._values = _typed(feature, self.column, values)
        self.tokens = pc.unique(text_of(self._values.typed))

    def maker(self, output: Output, *, is_trusted: bool = True) -> Maker:
        """An output's own transform. Its versions must pass through here before their splits are searched."""
        self._outputs[output.directory] = output
        digest = kinds.digest_of_transform(output.stored.files)
        if digest not in self._graphs:
            self._graphs[digest] = graphs(_PURPOSE).open_graph(output.directory, is_trusted=is_trusted)
        if digest not in self._uses:
            self._uses[digest] = self._graphs[digest].uses(self.column)
        return Maker(self._graphs[digest], self._uses[digest], output.origin)

    def require_column(self, path: str) -> None:
        """After a search: refuses a name that may be a mistake."""
        if not self.is_known:
            raise InputError(f"{self.column!r} is neither a feature of {path} nor a column of its input")

    def mask(self, info: DatasetInfo, name: str) -> np.ndarray:
        """Which rows of a partition match. Raises an IncomparableError if that cannot be told."""
        partition = info.partitions[name]
        key = tuple(shard.name for shard in partition.shards)
        if key not in self._found:
            self._found[key] = self._search(info, name) if partition.rows else np.zeros(0, bool)
        return self._found[key]

    def masks(self, info: DatasetInfo, shard: Shard) -> list[np.ndarray]:
        name, shards = next((name, each.shards) for name, each in info.partitions.items() if shard in each.shards)
        start = sum(each.rows for each in shards[: shards.index(shard)])
        mask = self.mask(info, name)[start : start + shard.rows]
        return np.split(mask, range(1 << 13, len(mask), 1 << 13)) if mask.any() else []

    def rows(self, info: DatasetInfo) -> np.ndarray:
        return np.flatnonzero(np.concatenate([np.zeros(0, bool), *(self.mask(info, name) for name in info.partitions)]))

    def is_in_name(self, partition: str) -> bool:
        named = [value for key, value in parts_of(partition) if key == self.column and value]
        return bool(named and self._among(pa.array(named)).any())

    def mentions(self, info: DatasetInfo) -> Iterator[str]:
        return mentions(info, "", self._values)

    def _search(self, info: DatasetInfo, name: str) -> np.ndarray:
        partition, output = info.partitions[name], self._outputs.get(info.directory)
        # What it has forgotten is in none of its rows, even if nothing is left that could show that.
        wanted = output.forgotten.others(self.column, self.tokens) if output and not output.apart else self.tokens
        self.is_known |= len(wanted) < len(self.tokens)
        if not len(wanted):
            return np.zeros(partition.rows, bool)
        origin = Origin.of(partition.metadata)
        is_own = output and origin and not lineage.fault_of(output.origin, [origin])
        maker = self.maker(output) if output and is_own else self._recorded(info, origin)
        if origin is None and info.schema.has(self.column):  # no transform made these
            self.is_known = True
            return self._stored(info, partition, self.column, self.tokens)
        if maker and (mask := self._by_stored_columns(maker, info, partition, wanted)) is not None:
            return mask
        try:
            return self._by_input(maker, info, name)
        except inputs.NoInputError as error:
            rows = f"the partition {name!r} of {info.path}" if name else info.path
            has_ids = maker and maker.uses.lookups
            why = "has rows whose value had no id" if has_ids else f"does not store {self.column!r} as it is"
            raise IncomparableError(f"{rows} {why}, and {error}") from None

    def _by_stored_columns(
        self, maker: Maker, info: DatasetInfo, partition: Partition, wanted: pa.Array
    ) -> np.ndarray | None:
        for output in filter(lambda each: _stores(info, partition, each), maker.uses.copies):
            return self._stored(info, partition, output, wanted)
        for output in filter(lambda each: _stores(info, partition, each), maker.uses.lookups):
            table = maker.graph.ids(maker.uses.lookups[output])
            shared = pa.array(maker.graph.unknown_ids(self.column, output), pa.int64())
            table = table.filter(pc.invert(pc.is_in(table["id"], shared)))  # a default may be a token's id too
            ids = table["id"].filter(pc.is_in(table["token"], wanted)).combine_chunks()
            used = used_ids(info, partition, output)
            has_unknown = not np.isin(used, table["id"].to_numpy()).all()
            if not has_unknown or (len(ids) == len(wanted) and self._had(ids, maker, info, partition, output)):
                return self._stored(info, partition, output, text_of(ids))
        return None

    def _had(self, ids: pa.Array, maker: Maker, info: DatasetInfo, partition: Partition, output: str) -> bool:
        """Whether those ids had been given out when the partition was made: rows that are no younger have them."""
        made = _made_by(partition)
        if made == maker.origin.version:
            return True
        missing, whole = ids.to_numpy(), self._outputs.get(info.directory)
        for split in whole.splits.values() if whole else [info]:
            for other in split.partitions.values():
                # An id begins with its time, in seconds.
                is_no_younger = made and (when := _made_by(other)) and (when == made or when[:16] < made[:16])
                if len(missing) and is_no_younger and _stores(split, other, output):
                    missing = np.setdiff1d(missing, used_ids(split, other, output))
        return not len(missing)

    def _by_input(self, maker: Maker | None, info: DatasetInfo, name: str) -> np.ndarray:
        partition, feature = info.partitions[name], maker and maker.uses.column
        column = feature or Column(self.column, self.column, "string", depth=1)
        blocks = inputs.read_column(partition.metadata, column, lambda: setattr(self, "is_known", True))
        found = np.concatenate(
            [np.zeros(0, bool), *(lists.any_in_rows(each[0], self._among(each[1])) for each in blocks)]
        )
        output = self._outputs.get(info.directory)
        bitmap = output and output.taken.get((posixpath.basename(info.path), name))
        taken = bools_of(bitmap) if bitmap else np.ones(partition.rows, bool)
        if len(taken) == len(found) and taken.sum() == partition.rows:
            return np.asarray(found[taken])
        if found.any():
            raise inputs.NoInputError("it does not record which rows of its input it holds")
        return np.zeros(partition.rows, bool)

    def _stored(self, info: DatasetInfo, partition: Partition, output: str, wanted: pa.Array) -> np.ndarray:
        blocks = _blocks(info, partition, output)
        return np.concatenate([lists.any_in_rows(levels, self._among(items, wanted)) for levels, items in blocks])

    def _among(self, items: pa.Array, wanted: pa.Array | None = None) -> np.ndarray:
        found = pc.is_in(text_of(items), self.tokens if wanted is None else wanted)
        return np.asarray(found.to_numpy(zero_copy_only=False), bool)

    def _recorded(self, info: DatasetInfo, origin: Origin | None) -> Maker | None:
        """The transform that rows record, or a later one that encodes alike. It may not be the user's own."""
        if origin is None:
            return None
        for home in kinds.homes_of_transform(info.path, origin.path):
            for version in (origin.version, None):
                with contextlib.suppress(NotFoundError):
                    if (output := open_output(home, version)) and not lineage.fault_of(output.origin, [origin]):
                        return self.maker(output, is_trusted=False)
            if not origin.version and fs.is_directory(home):  # as stock code wrote it
                graph = graphs(_PURPOSE).open_graph(home, is_trusted=False)
                if (own := graph.origin()).digest == origin.digest:
                    return Maker(graph, graph.uses(self.column), own)
        return None


def used_ids(info: DatasetInfo, partition: Partition, output: str, rows: np.ndarray | None = None) -> np.ndarray:
    """The distinct numbers in a column, or in those of its rows for which `rows` is set."""
    found, start = [np.zeros(0, np.int64)], 0
    for levels, items in _blocks(info, partition, output) if _stores(info, partition, output) else ():
        numbers = items.to_numpy()
        if rows is not None:
            count = len(levels[0]) if levels else len(items)
            chosen, start = rows[start : start + count], start + count
            for lengths in levels:
                chosen = np.repeat(chosen, lengths)
            numbers = numbers[chosen]
        found.append(_distinct(numbers))
    return _distinct(np.concatenate(found))


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """Asked for counts, NumPy sorts. Otherwise it hashes, which is many times slower."""
    return np.unique(numbers, return_counts=True)[0]


def _blocks(info: DatasetInfo, partition: Partition, output: str) -> Iterator[inputs.Items]:
    field = info.schema.field((output,))
    return (block for shard in partition.shards for block in blocks_of(info, shard, field))


def _stores(info: DatasetInfo, partition: Partition, output: str) -> bool:
    """Whether the partition's own shards have the column, and not only the dataset's schema."""
    if not info.schema.has((output,)):
        return False
    wanted = info.schema.field((output,)).id
    return all(any(column.id == wanted for column in info.forms[shard.form].columns) for shard in partition.shards)


def _made_by(partition: Partition) -> str | None:
    origin = Origin.of(partition.metadata)
    return origin.version if origin else None


def _typed(column: Column | None, name: str, values: Any) -> Values:
    """`values` in the feature's type. For a column that is no feature, text or integers."""

    def as_type(dtype: str) -> Values:
        return Values(schema_of(pa.schema({name: dtypes.arrow_type(dtype)})).field((name,)), values)

    if column:
        return as_type(column.dtype)
    values = list(values) if isinstance(values, Iterator) else values
    try:
        return as_type("string")
    except IncomparableError:
        return as_type("int64")
