"""Chooses one unit for each column of times, so that a count means the same in every file."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from parcelio.arrow import lists
from parcelio.arrow.cells import CellError, shown
from parcelio.files.cast import times
from parcelio.files.decode.blocks import Block
from parcelio.files.decode.source import Source
from parcelio.files.errors import SourceError

Times = dict[str, dict[pa.DataType, str]]  # For each column of times: its types, and a file that has each.


class Counts(NamedTuple):
    """The values that a file has in a column that is read as int64. Text may spell numbers or times."""

    column: str
    path: str
    are_numbers: bool


def _counted(sources: Sequence[Source]) -> set[str]:
    return {column.source for source in sources[:1] for column in source.columns or () if column.dtype == "int64"}


def times_in(sources: Sequence[Source]) -> Times:
    found: Times = {}
    counted = _counted(sources)
    unsettled = set(counted)
    for source in sources:
        texts = set(unsettled if source.schema is None else ())
        if source.is_untyped:
            texts = unsettled & source.matches.keys()
        nodes = source.empty_block().nodes if not source.is_untyped else {}
        for name, own in source.matches.items() if nodes else ():
            type_ = lists.unnest(nodes[own].array)[1].type
            if pa.types.is_temporal(type_):
                found.setdefault(name, {})[type_] = source.path
            elif name in counted and (lists.is_text(type_) or lists.is_bytes(type_)):
                texts.add(name)
        for name, type_ in _types_of_text(source, texts):
            unsettled.discard(name)
            if type_:
                found.setdefault(name, {})[type_] = source.path
            if type_ and pa.types.is_timestamp(type_) and type_.unit != "us" and not source.options.time_unit:
                source.notes[f"unit {name}"] = (
                    f"{source.path}: the times in column {shown(name)} have the digits of the unit {type_.unit!r}, and "
                    "are counted in it. --time-unit names the unit"
                )
    return found


def time_types(found: Times, sources: Sequence[Source]) -> dict[str, pa.DataType]:
    """The finest type of each column of times, or one of the unit that the options name."""
    counted, chosen = _counted(sources), {}
    for name, types in found.items():
        finest, unit = times.finest(types), sources[0].options.time_unit
        if not finest and name in counted:
            kinds = " and ".join(f"a {type_} in {path}" for type_, path in list(types.items())[:2])
            raise SourceError(f"column {shown(name)} is {kinds}, so its counts would not mean the same")
        if finest and name in counted and unit and pa.types.is_timestamp(finest):
            finest = pa.timestamp(unit, finest.tz)
        elif finest and name in counted and len({getattr(type_, "unit", type_) for type_ in types}) > 1:
            for source in sources:
                source.notes.pop(f"unit {name}", None)
            sources[0].notes[f"unit {name}"] = f"column {shown(name)} has several units, and is counted as a {finest}"
        if finest:
            chosen[name] = finest
    return chosen


def counts_in(source: Source) -> Iterator[Counts]:
    """Going by the file's types, or else by its first rows."""
    names = _counted([source])
    if source.schema is not None and not source.is_untyped:
        blocks, is_declared = [source.empty_block()], True
    else:
        read = (each for each in source.blocks_and_bad_rows() if isinstance(each, Block))
        blocks, is_declared = list(itertools.islice(read, 1 if names else 0)), False
    for block, name in itertools.product(blocks, sorted(names)):
        if source.name_of(name) in block.nodes:
            with contextlib.suppress(CellError):
                values = lists.unnest(block.get(source.name_of(name)))[1]
                are_numbers = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
                if (are_numbers and is_declared) or values.null_count < len(values):
                    yield Counts(name, source.path, are_numbers and not source.is_untyped)


def _types_of_text(source: Source, names: set[str]) -> Iterator[tuple[str, pa.DataType | None]]:
    """The first values of each column tell whether they are times, and their unit. A CSV column may well have none."""
    blocks = (each for each in source.blocks_and_bad_rows() if isinstance(each, Block)) if names else ()
    for block in itertools.islice(blocks, 1 if source.is_untyped else None):
        for name in [name for name in names if source.name_of(name) in block.nodes]:
            with contextlib.suppress(CellError):
                values = lists.unnest(block.get(source.name_of(name)))[1]
                if values.null_count == len(values):
                    continue
                is_text = lists.is_text(values.type) or lists.is_bytes(values.type)
                yield name, times.type_of_text(values) if is_text else None
            names.remove(name)
        if not names:
            return
