"""The parts of a directory's upkeep that must read a saved model. tfparcel provides them, where it is installed."""

import dataclasses
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, cast

import pyarrow as pa

from parcelio.datasets.lineage import Origin
from parcelio.errors import InputError
from parcelio.files.columns import Column
from parcelio.store import Store

_PROVIDER = "tfparcel.transform.graphs"


@dataclasses.dataclass(frozen=True)
class Uses:
    """What a transform makes of one raw column."""

    column: Column | None = None  # how it is read; None if it is no feature
    copies: tuple[str, ...] = ()  # the outputs that are the column as it is
    # The outputs that are ids in a vocabulary, of the column's values as they are, and of something made from them.
    lookups: Mapping[str, str] = dataclasses.field(default_factory=dict)
    derived: Mapping[str, str] = dataclasses.field(default_factory=dict)
    vocabularies: tuple[str, ...] = ()  # all that may hold its values, or tokens made from them


class Graph(Protocol):
    """One transform."""

    def raw_name(self, column: str) -> str:
        """The feature that an output is a copy or the ids of; any other name as it is."""

    def uses(self, column: str) -> Uses: ...

    def ids(self, vocabulary: str) -> pa.Table:
        """Each "token" with its "id"."""

    def unknown_ids(self, column: str, output: str) -> Sequence[int]:
        """Those that a token with no id gets in one of the `lookups`."""

    def tokens_of(self, column: str, values: pa.Array) -> dict[str, pa.Array]:
        """What it makes of those values, given as text, for each vocabulary that the column alone feeds.

        For a file that gives no ids, such as statistics for each key, they are the keys that spell the values.
        """

    def crossed_tokens(self, column: str, values: pa.Array) -> dict[str, pa.Array]:
        """For vocabularies that join the column to others, the tokens whose text shows that they have those values."""

    def embeds(self, column: str, tokens: pa.Array) -> bool:
        """Whether statistics for each key hold any of `tokens` where `without` cannot take them out.

        That is in constants, and in a key that also has another column's value.
        """

    def mentions(self, column: str, values: pa.Array) -> Iterator[str]:
        """The places whose keys spell those values and may have other columns' too, so that nothing shows whose."""

    def without(self, tokens: Mapping[str, pa.Array]) -> dict[str, bytes]:
        """The files that change if each vocabulary loses those tokens, by their names in a version."""

    def origin(self) -> Origin: ...


class Graphs(Protocol):
    """The module that reads saved models."""

    def adopt_stock_layout(self, store: Store) -> None:
        """Commits what stock code wrote as a version."""

    def stock_digest(self, store: Store) -> str:
        """That of what stock code wrote. Raises unless it is a whole transform."""

    def open_graph(self, directory: str, *, is_trusted: bool = True) -> Graph:
        """One that is not trusted is refused if it could reach outside its directory."""


def graphs(purpose: str) -> Graphs:
    """Imports TensorFlow."""
    try:
        return cast(Graphs, importlib.import_module(_PROVIDER))
    except ModuleNotFoundError as error:
        raise InputError(f"{purpose} needs tfparcel and TensorFlow, and {error.name} is not installed") from None
