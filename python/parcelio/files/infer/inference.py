"""Reads files through once, to find each column's dtype and shape and where it has gaps."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from parcelio.arrow import lists
from parcelio.arrow.cells import CellError, shown
from parcelio.files.columns import untyped
from parcelio.files.decode.blocks import Block
from parcelio.files.decode.source import MAX_COLUMNS, Source, match_names
from parcelio.files.decode.typed import TypedSource
from parcelio.files.discover.inputs import Paths, find_files
from parcelio.files.errors import SourceError, no_such_columns
from parcelio.files.infer import text_tally
from parcelio.files.infer.tally import Finding, Tally
from parcelio.files.options import NumberStyle, ReadOptions
from parcelio.files.plan import time_units
from parcelio.files.plan.absent_columns import all_names
from parcelio.files.plan.parts import Opener, Part, Task
from parcelio.files.plan.reader import notes_of
from parcelio.files.plan.survey import Survey, survey
from parcelio.files.plan.workers import Advance, Progress, Threads, Workers

_NAMED_PATHS = 3


@dataclasses.dataclass(frozen=True)
class Findings:
    """The inferred columns of some files."""

    rows: int
    columns: list[Finding]
    ranks: dict[tuple[str, ...], int]  # The number of lists around each struct, by its keys.
    notes: list[str]  # On the files. Those on a column are in its finding.
    time_types: dict[str, pa.DataType]  # The finest type of each column of times.

    def all_notes(self, *, keeps_times: bool = False) -> list[str]:
        """Those on the columns too. A reader that `keeps_times` has no use for the note on what a time becomes."""
        noted = (each for each in self.columns if each.note and not (keeps_times and each.time_type))
        return [*self.notes, *(f"column {each.name!r} {each.note}" for each in noted)]

    def opener(self, options: ReadOptions, *, exact: bool = True) -> Opener:
        """Opens the files to read these columns."""
        return Opener(options, [finding.column for finding in self.columns], self.time_types, exact)


def infer(
    paths: Paths,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    *,
    columns: Sequence[str] | None = None,
    finds_traits: bool = False,
) -> Findings:
    """The columns of the files. It looks at every row, because the one cell that has a fraction may be the last."""
    options, workers = options or ReadOptions(), Threads(1, progress)
    found = survey(workers, find_files(paths, options), options, untyped(columns))
    return infer_types(workers, found, finds_traits=finds_traits)


def infer_types(workers: Workers, found: Survey, tasks: Sequence[Task] = (), *, finds_traits: bool = False) -> Findings:
    """Has `workers` tally the rows of the columns that `found` was asked for. Without `tasks`, all files are one."""
    tasks = tasks or [tuple(found.whole_files)]
    opener = Opener(found.options, found.columns, decodes_ahead=len(tasks) == 1)
    tally = functools.partial(_tally, opener, finds_traits)
    first, *others = workers.map("infer", "Finding column types", found.rows, tally, tasks)
    for later in others:
        first.merge(later)
    # On a worker too, because naming the row of an odd cell means counting those before it.
    (findings,) = workers("settle", functools.partial(_settle, dataclasses.replace(found, whole_files=[])), [first])
    return findings


def _tally(opener: Opener, finds_traits: bool, task: Task, advance: Advance) -> "_Tallies":
    tallies = _Tallies(finds_traits=finds_traits)
    for part in task:
        tallies.add(opener.open(part).source, part, advance)
    return tallies


def _settle(found: Survey, tallies: "_Tallies") -> Findings:
    findings = tallies.findings(found)
    columns = [finding.column for finding in findings.columns]
    typed = [source.reading(columns) for source in found.sources if isinstance(source, TypedSource)]
    findings.time_types.update(time_units.time_types(time_units.times_in(typed), typed))
    findings.notes.extend(note for note in notes_of(typed) if note not in findings.notes)
    return findings


class _Tallies:
    """The tally of each column in some rows. Those of the tasks are merged in the order of the rows."""

    def __init__(self, *, finds_traits: bool) -> None:
        self._finds_traits = finds_traits
        self.tallies: dict[str, Tally] = {}
        self.declarations: collections.Counter[str] = collections.Counter()
        self.rows = self.headers = 0
        self.unnamed: set[str] = set()
        self.first_paths: list[str] = []
        self.noted: list[Source] = []

    def add(self, source: Source, part: Part, advance: Advance) -> None:
        declared = source.empty_block()
        names = list(declared.nodes)
        known = self._known(source.path, names)
        if part.is_first:
            self.first_paths = [*self.first_paths, source.path][:_NAMED_PATHS]
            self.unnamed.update(source.unnamed)
            self.headers += source.schema is not None
            self.declarations.update(known.get(name, name) for name in names if source.schema is not None)
        for block in itertools.chain([declared], source.blocks(part.span)):
            _add(self.tallies, known, source, block, self._finds_traits)
            self.rows += block.rows
            advance(block.rows)
        if source.notes:
            self.noted.append(source)

    def merge(self, later: "_Tallies") -> None:
        place = next(iter(later.first_paths), "a file")
        known = self._known(place, list(later.declarations))
        for name, tally in later.tallies.items():
            if (own := self.tallies.setdefault(known.get(name, name), tally)) is not tally:
                own.merge(tally)
        _check_width(self.tallies, place)
        self.declarations.update({known.get(name, name): count for name, count in later.declarations.items()})
        self.rows += later.rows
        self.headers += later.headers
        self.unnamed |= later.unnamed
        self.first_paths = [*self.first_paths, *later.first_paths][:_NAMED_PATHS]
        self.noted += later.noted

    def findings(self, found: Survey) -> Findings:
        tallies, rows, options = self.tallies, self.rows, found.options
        if found.columns is not None:
            tops, wanted = {tally.keys[0] for tally in tallies.values()}, [column.name for column in found.columns]
            if missing := [name for name in wanted if name not in tops]:
                raise no_such_columns(found.sources[0].path, missing, all_names(found.sources[0]))
            tallies = {name: tally for name, tally in tallies.items() if tally.keys[0] in wanted}
        structs = {tally.keys: tally for tally in tallies.values() if tally.is_struct}
        texts = {tally.keys for tally in tallies.values() if tally.objects is not None and not tally.is_struct}
        columns = []
        for name, tally in tallies.items():
            above = [tally.keys[:length] for length in range(1, len(tally.keys))]
            if not tally.is_struct and texts.isdisjoint(above) and (tally.values or name not in self.unnamed):
                columns.append(tally.finding(name, rows, [structs[keys] for keys in above if keys in structs], options))
        if not columns:
            raise SourceError(f"there are no columns in {', '.join(self.first_paths) or 'no files'}")
        notes, headers = notes_of(self.noted), self.headers
        for column in columns:
            if (declared := self.declarations[column.name]) and (lacking := headers - declared):
                notes.append(
                    f"{lacking:,} of {headers:,} files have no column {shown(column.name)}, so it is empty there"
                )
        if options.list_separator:
            notes.append("without FEATURES, --list-separator splits only the columns that it names, as in NAME='|'")
        return Findings(rows, columns, {keys: tally.rank for keys, tally in structs.items()}, notes, {})

    def _known(self, path: str, names: list[str]) -> dict[str, str]:
        """The name under which each of a header's `names` is tallied already."""
        return {names[position]: name for name, position in match_names(path, self.tallies, names).items()}


def _add(tallies: dict[str, Tally], known: dict[str, str], source: Source, block: Block, finds_traits: bool) -> None:
    texts: dict[tuple[NumberStyle, object], list[text_tally.Cells]] = {}
    for name, (keys, array, is_leaf) in block.nodes.items():
        tally = tallies.get(known.get(name, name))
        if tally is None:
            tally = tallies[name] = Tally(keys, finds_traits=finds_traits)
        if not is_leaf:
            tally.add_struct(array)
            continue
        if name in source.separators:
            try:
                array = source.cells(block, name, as_list=True)
            except CellError as error:
                raise SourceError(f"{block.place(error.index)}, column {shown(name)}: {error.problem}") from None
        if found := tally.add(name, array, source):
            levels, text = found
            place = functools.partial(_place_of_item, block.place, levels) if levels else block.place
            texts.setdefault((source.style_of(name), text.type), []).append(text_tally.Cells(tally.text, text, place))
    for (style, _), columns in texts.items():
        text_tally.add_cells(columns, style, finds_rounding=finds_traits)
    _check_width(tallies, source.path)


def _check_width(tallies: dict[str, Tally], path: str) -> None:
    if len(tallies) > MAX_COLUMNS:
        raise SourceError(f"{path} has more than {MAX_COLUMNS} columns; name the ones to read in FEATURES")


def _place_of_item(place: Callable[[int], str], levels: list[np.ndarray], index: int) -> str:
    return place(lists.row_of(levels, index))
