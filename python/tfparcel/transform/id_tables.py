"""Compares the ids that a function's embedding tables were made for with those of the transforms that it calls.

Of a model that was saved and loaded, only its graph is left. So tables and transforms leave marks there: ops that do
nothing, and whose names say which ids they take or give.
"""

import json
import re
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from parcelio.errors import InputError
from tfparcel.saved_models import all_nodes
from tfparcel.transform.id_digests import IdDigests
from tfparcel.transform.loading import Transform

# Saved models hold these names, so marks of another form need another number.
_PREFIX = "tfparcel_ids_1_"
_MARK = re.compile(f"{_PREFIX}([0-9a-f]+)")


class IdUse(NamedTuple):
    """The ids of one vocabulary, as a table takes them or a transform gives them."""

    vocabulary: str
    fingerprint: str  # empty for a file of statistics, which gives no ids
    table: str = ""  # its name; empty for a transform


class IdTable(Protocol):
    """What an export needs of `tfparcel.keras.Embedding`, which it must not import."""

    embeddings: Any

    def id_use(self) -> IdUse: ...


_tables: weakref.WeakSet[IdTable] = weakref.WeakSet()


def note_table(table: IdTable) -> None:
    _tables.add(table)


def ids_given_by(transform: Transform) -> list[IdUse]:
    meaning = transform.meaning
    return [
        IdUse(name, IdDigests.of(meaning, name).fingerprint if meaning.holds_ids(name) else "")
        for name in transform.vocabulary_names
    ]


def mark(uses: Iterable[IdUse]) -> None:
    """Records `uses` in the graph that is being traced. No run executes a mark, since nothing depends on it."""
    for use in uses:
        tf.no_op(_PREFIX + json.dumps(use).encode().hex())


def checked_ids(function: Any, transforms: Sequence[Transform]) -> list[IdUse]:
    """The ids in the concrete `function`. Each table must fit one of the transforms that have its vocabulary."""
    read = set(map(id, function.variables))
    uses = _marks_in(function) | {table.id_use() for table in _tables if id(table.embeddings.value) in read}
    titles = {use: "a transform inside a loaded model" for use in uses if not use.table}
    titles |= {use: transform.meaning.title for transform in transforms for use in ids_given_by(transform)}
    for table in sorted(use for use in uses if use.table):
        sources = {use.fingerprint: title for use, title in titles.items() if use.vocabulary == table.vocabulary}
        if sources and table.fingerprint not in sources:
            raise InputError(
                f"the rows of the Embedding {table.table!r} are for other ids of the vocabulary {table.vocabulary!r} "
                f"than those of {min(sources.values())}, which fn calls. Call the transform that the layer was "
                "made with, or make the model with this one and load_weights, which moves each row to its token"
            )
    return sorted(uses | titles.keys())


def _marks_in(function: Any) -> set[IdUse]:
    found = (_MARK.search(node.name) for node in all_nodes(function.graph.as_graph_def()) if node.op == "NoOp")
    return {IdUse(*json.loads(bytes.fromhex(match[1]))) for match in found if match}
