"""Some rows of a file as it holds them, and their fields under dotted names."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.arrow import lists
from parcelio.arrow.cells import CellError, shown
from parcelio.files.errors import SourceError

MAX_CELLS = 10_000_000  # In the arrays that are made of a block, beyond what the file itself spells out.

_VECTOR_FIELDS = ("type", "size", "indices", "values")
_VECTOR_IS_DENSE = 1


class Node(NamedTuple):
    """A column, or a field at any depth inside one. The lists around a struct go around each of its fields."""

    keys: tuple[str, ...]
    array: pa.Array
    is_leaf: bool


class BadRows(NamedTuple):
    """Rows that cannot be read, in their place among the blocks."""

    rows: int
    error: SourceError


@dataclasses.dataclass
class Block:
    """Some rows of one file as they were decoded, before any cast."""

    path: str
    rows: int
    columns: dict[str, pa.Array]
    place: Callable[[int], str]  # Names the file and one of these rows. It may be slow, but holds on to no rows.
    # The columns of strings that are still dictionaries, and the type that each stands for.
    coded: Mapping[str, pa.DataType] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def nodes(self) -> dict[str, Node]:
        """By their dotted names, each struct before its fields."""
        nodes: dict[str, Node] = {}
        for top, array in self.columns.items():
            for node in [Node((top,), array, True)] if top in self.coded else _nodes((top,), array):
                name = ".".join(node.keys)
                if name in nodes and nodes[name].is_leaf and node.is_leaf:
                    raise SourceError(f"{self.path} has two columns named {shown(name)}")
                if name not in nodes or node.is_leaf:
                    nodes[name] = node
        return nodes

    @functools.cached_property
    def is_flat(self) -> bool:
        """Whether each column is its own only node, so that a wide block need not make `nodes`."""
        return all(name in self.coded or lists.is_simple(array.type) for name, array in self.columns.items())

    @property
    def leaves(self) -> dict[str, Node]:
        return {name: node for name, node in self.nodes.items() if node.is_leaf}

    @property
    def names(self) -> list[str]:
        """The leaves, and the structs that stand for a list."""
        return [
            name for name, node in self.nodes.items() if node.is_leaf or self._is_vector(name) or self._is_row(name)
        ]

    def slice(self, start: int, stop: int) -> "Block":
        columns = {name: array[start:stop] for name, array in self.columns.items()}
        place = self.place
        return Block(self.path, stop - start, columns, lambda index: place(start + index), self.coded)

    def expanded(self) -> "Block":
        """With no `coded` columns."""
        columns = self.columns | {name: self.columns[name].cast(type_) for name, type_ in self.coded.items()}
        return Block(self.path, self.rows, columns, self.place) if self.coded else self

    def get(self, name: str) -> pa.Array:
        """The cells of `name`. One that is absent is a gap in each row, or in each item of the lists that it is in."""
        if self.is_flat and name in self.columns:
            return self.columns[name]
        node = self.nodes.get(name)
        if node and node.is_leaf:
            return node.array
        if node and self._is_vector(name):
            return self._vectors(name)
        if node and self._is_row(name):
            return self._sparse_rows(name)
        if node:
            levels, values = lists.unnest(node.array)
            if (index := lists.first_true(values.is_valid())) is not None:
                raise CellError(lists.row_of(levels, index), "it is an object here, but a plain value is needed")
        while not node and "." in name:
            name = name.rpartition(".")[0]
            node = self.nodes.get(name)
        if node:
            levels, values = lists.unnest(node.array)
            if not node.is_leaf or values.null_count == len(values):
                return lists.nest(levels, pa.nulls(len(values)))
        return pa.nulls(self.rows)

    def longest_vector(self, names: Iterable[str]) -> int:
        """How many values the sparse rows of `names` have at most, once they are dense."""
        if self.is_flat:
            return 0
        vectors = (name for name in names if name in self.nodes and self._is_vector(name))
        sizes = (lists.unnest(self.get(f"{name}.size"))[1] for name in vectors)
        return sum(max(pc.max(size).as_py() or 0, 0) for size in sizes if pa.types.is_integer(size.type))

    def _fields(self, name: str) -> set[str]:
        array = self.nodes[name].array
        return set(array.type.names) if pa.types.is_struct(array.type) else set()

    def _is_vector(self, name: str) -> bool:
        """Spark ML's vector. Its JSON leaves out the fields that a dense row does not use."""
        return {"type", "values"} <= self._fields(name) <= set(_VECTOR_FIELDS)

    def _is_row(self, name: str) -> bool:
        """A row of a sparse matrix, as a dataset has it."""
        return self._fields(name) - {"dense_shape"} == {"index_0", "values"}

    def _sparse_rows(self, name: str) -> pa.Array:
        if (row := lists.first_gap(self.get(f"{name}.index_0"))) is not None:
            raise CellError(
                row,
                "the sparse row has gaps, so it is no list. "
                f"Read it with tf.io.SparseFeature({name + '.index_0'!r}, {name + '.values'!r}, dtype, size)",
            )
        return self.get(f"{name}.values")

    def _vectors(self, name: str) -> pa.Array:
        kinds, sizes, indices, values = (self.get(f"{name}.{field}") for field in _VECTOR_FIELDS)
        counts, slots = _counts(values), _counts(indices)
        is_dense = _per_row(kinds) == _VECTOR_IS_DENSE
        lengths = np.where(is_dense, counts, _per_row(sizes))
        if (row := lists.first_true(np.where(is_dense, slots != 0, slots != counts))) is not None:
            raise CellError(row, f"the vector has {slots[row]} indices for {counts[row]} values")
        if (row := lists.first_true((lengths < 0) | (lengths > MAX_CELLS))) is not None:
            raise CellError(row, f"the vector's size is {lengths[row]}, but the limit is {MAX_CELLS}")
        positions = lists.positions_in(counts)
        positions[np.repeat(~is_dense, counts)] = _integers(lists.unnest(indices)[1]) if slots.any() else []
        if (index := lists.first_true((positions < 0) | (positions >= np.repeat(lengths, counts)))) is not None:
            raise CellError(lists.row_of([counts], index), f"the index {positions[index]} is outside the vector")
        flat = lists.unnest(values)[1] if counts.any() else pa.array([], pa.float64())
        splits = lists.splits_of(lengths)
        taken = np.full(splits[-1], len(flat))
        taken[np.repeat(splits[:-1], counts) + positions] = np.arange(len(flat))
        return lists.nest([lengths], pa.concat_arrays([flat, pa.array([0]).cast(flat.type)]).take(taken))


def _nodes(keys: tuple[str, ...], array: pa.Array) -> Iterator[Node]:
    if lists.is_simple(array.type):  # As most are.
        yield Node(keys, array, True)
        return
    array = lists.plain(array)
    fields = lists.fields_of(array)
    yield Node(keys, array, fields is None)
    for name, field in fields or ():
        yield from _nodes((*keys, name), field)


def _counts(array: pa.Array) -> np.ndarray:
    return lists.lengths_of(array) if lists.is_list(array.type) else np.zeros(len(array), np.int64)


def _per_row(array: pa.Array) -> np.ndarray:
    """An integer or 0 for each row. A converted file has a list of one or none in the place of a cell with gaps."""
    if not lists.is_list(array.type):
        return _integers(array)
    return np.diff(lists.splits_of(_integers(array.flatten()))[lists.splits_of(lists.lengths_of(array))])


def _integers(values: pa.Array) -> np.ndarray:
    if values.null_count < len(values) and not pa.types.is_integer(values.type):
        raise CellError(0, f"a vector's type, size and indices are integers, but found {values.type}")
    return values.cast(pa.int64(), safe=False).fill_null(0).to_numpy()
