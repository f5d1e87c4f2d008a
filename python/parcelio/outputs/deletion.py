"""Deletes rows from a dataset, or by a raw value from a job's output, which then leaves that value out for good."""

import contextlib
import dataclasses
import posixpath
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from parcelio import fs, kinds
from parcelio.datasets import deletion
from parcelio.datasets.deletion import UNKNOWN_ROWS, Deletion, Rewriter
from parcelio.datasets.finding import Finder
from parcelio.datasets.lineage import origins_of
from parcelio.datasets.manifest import Contents, leased_info
from parcelio.datasets.matching import IncomparableError
from parcelio.errors import DataLossError, FailedPreconditionError, NotFoundError
from parcelio.outputs import splits
from parcelio.outputs.dropping import splits_at
from parcelio.outputs.finding import RawFinder
from parcelio.outputs.output import Output, bitmap_of, bools_of, open_output, output_of, version_problems
from parcelio.outputs.purging import Purge, empty_caches
from parcelio.outputs.splits import ConflictError
from parcelio.outputs.transaction import Transaction, begin
from parcelio.schema import Column
from parcelio.store import Store, check_keep, claims


def delete_rows(
    path: fs.Path, column: Column, values: Any, *, purge: bool = False, keep: int | None = None
) -> Deletion:
    """Makes a new version without the rows in which `column` has any of `values`. Other shards are shared, not copied.

    Of rows that a transform made, `column` and `values` are those of its input, and never ids. A job's output loses
    them from every split, and later jobs leave them out.

    Args:
      path: a dataset, a job's output, or a split of one, which stands for the whole.
      column: a key, a tuple of keys, or a dotted name. In a column of lists, any item counts.
      values: one value or several. Text is read as the column's type, so "7" matches the integer 7. A time is read
        in the column's unit. A value that would have to be rounded is refused, as is a bool for a number, and a time
        with no zone for a column whose zone is not UTC.
      purge: also remove, at once, each older version that has such a row. A tagged one is written again without it.
        A job's output also loses the values from its vocabularies, its summaries and its caches.
      keep: how many versions to keep. By default, all.
    """
    check_keep(keep)
    path = fs.normalize(path)
    if home := _output_at(path):
        return _forget(home, column, values, purge, keep)
    opened = leased_info(path)
    if not origins_of(opened):
        return deletion.delete_found(opened, Finder(opened.schema, column, values), purge=purge, keep=keep)
    finder = RawFinder(opened, column, values)
    finder.rows(opened)
    finder.require_column(path)
    return deletion.delete_found(opened, finder, purge=purge, keep=keep)


def _output_at(path: str) -> str | None:
    """The output that `path` is or belongs to, also as an earlier release wrote it."""
    kind, above = kinds.kind_of(path), kinds.output_of_split(path)
    if kind in kinds.OF_TRANSFORMS:
        return splits_at(path)[0].path if kind == kinds.TRANSFORM else path
    if kind == kinds.DATASET and kinds.kind_if_readable(above) in kinds.OF_TRANSFORMS:
        output = open_output(above)
        return above if output and posixpath.basename(kinds.real_path(path)) in output.apart else None
    return above if kind == kinds.SPLIT else None


@dataclasses.dataclass(frozen=True)
class _Found:
    """The result of searching one version."""

    id: str
    output: Output | None  # None if it could not be searched
    rows: np.ndarray  # the numbers of those that match, counted through all splits
    problem: str | None = None


def _forget(path: str, column: Column, values: Any, purge: bool, keep: int | None) -> Deletion:
    store, started, finder = kinds.store_of(path, kinds.OUTPUT), time.monotonic(), None
    for _ in claims.rounds():
        base = open_output(path)
        assert base is not None
        finder = finder or RawFinder(base, column, values)
        current = _search(finder, base)
        if current.problem:
            raise FailedPreconditionError(
                f"nothing was deleted from {path}, since it cannot tell whose some rows are: {current.problem}. Put "
                "the input back as it was, store that partition again, or drop it"
            )
        finder.require_column(path)
        older = [_search_version(store, finder, each) for each in store.listing().readable if each != base.version]
        plan = _plan_purge(store, finder, base, older) if purge else None
        with contextlib.suppress(ConflictError):
            if base.apart:  # first, so that the version which that makes is searched too
                Transaction.take_over(base)
                continue
            new = _commit(base, finder, plan, [current, *older], keep)
            break
    done = Deletion(len(current.rows), new.version)
    if plan:
        done = _purge(store, plan, done, [current, *older])
        empty_caches(new.caches)
        deletion.abort_uploads(path, started)
    return done


def _search(finder: RawFinder, output: Output) -> _Found:
    found, first = [np.zeros(0, np.int64)], 0
    try:
        finder.maker(output)
        for info in output.splits.values():
            found.append(finder.rows(info) + first)
            first += info.rows
    except IncomparableError as error:
        return _Found(output.version, None, found[0], str(error))
    return _Found(output.version, output, np.concatenate(found))


def _search_version(store: Store, finder: RawFinder, version_id: str) -> _Found:
    try:
        return _search(finder, output_of(store.path, *store.open_leased(version_id)))
    except (NotFoundError, DataLossError, FailedPreconditionError) as error:
        return _Found(version_id, None, np.zeros(0, np.int64), str(error))


def _plan_purge(store: Store, finder: RawFinder, base: Output, older: list[_Found]) -> Purge:
    """Refuses, before any change, a purge that could not be whole."""
    store.require_no_writes()
    store.require_sound(version_problems)
    tags = {version_id: name for name, version_id in store.tags().items()}
    if finder.maker(base).graph.embeds(finder.column, finder.tokens):
        raise FailedPreconditionError(
            f"cannot purge {store.path}: its saved model holds the value itself, in a key of some statistics. Delete "
            "it without --purge, run the job with --refresh, and then purge. If the key joins several columns, put a "
            "separator between them that no value has"
        )
    for found in (each for each in older if each.id in tags):
        is_embedded = found.output and finder.maker(found.output).graph.embeds(finder.column, finder.tokens)
        if problem := found.problem or (is_embedded and "its saved model holds the value itself"):
            raise FailedPreconditionError(
                f"cannot purge {store.path}, because of version {found.id}, tagged {tags[found.id]}: {problem}. To "
                f"give that version up, run: tfparcel tag {store.path} {tags[found.id]} --remove"
            )
    for earlier in _earlier_stores(store.path, base.apart):
        earlier.require_no_writes()
        deletion.versions_to_purge(earlier, finder, only_tagged_must_tell=True)
    return Purge.of(finder, base, [base, *(found.output for found in older if found.output)])


def _earlier_stores(path: str, apart: Iterable[str] = ()) -> list[Store]:
    """Those of the splits, which may have versions from before the output took them over."""
    return [kinds.store_of(f"{path}/{name}", kinds.SPLIT) for name in (*splits.folders_in(path, kinds.SPLIT), *apart)]


def _commit(base: Output, finder: RawFinder, plan: Purge | None, searched: list[_Found], keep: int | None) -> Output:
    with begin(base.path, base, conditional=True) as transaction:
        _stage(transaction, finder, plan)
        holders = [found for found in searched if found.problem or len(found.rows)]
        purged_from = plan.plain_vocabularies if plan else None
        forgotten = base.forgotten.adding(finder.column, finder.tokens, (each.id for each in holders), purged_from)
        transaction.forgotten_file = forgotten.file()
        for found in holders:
            transaction.store.mark_deleted(found.id, UNKNOWN_ROWS if found.problem else deletion.note_of(found.rows))
        return transaction.commit(keep, conditional=True)


def _stage(transaction: Transaction, finder: RawFinder, plan: Purge | None) -> None:
    base, contents = transaction.base, {}
    assert base is not None
    finder.maker(base)
    for split, info in base.splits.items():
        rewriter = Rewriter(finder, transaction.directory, plan is not None)
        contents[split] = rewriter.without_rows(info) or Contents.of(info)
        for name in info.partitions:
            if (mask := finder.mask(info, name)).any():
                taken = bools_of(file) if (file := base.taken.get((split, name))) else np.ones(len(mask), bool)
                taken[np.flatnonzero(taken)[mask]] = False
                transaction.taken[split, name] = bitmap_of(taken)
    if plan:
        plan.stage(transaction, contents)
    for split, each in contents.items():
        transaction.rewrite(split, each)


def _purge(store: Store, plan: Purge, done: Deletion, searched: list[_Found]) -> Deletion:
    purged, rewritten, ended = list[str](), dict[str, str](), dict[str, str]()
    # These come first, since finding their rows may take the transforms that are about to go.
    for earlier in _earlier_stores(store.path):
        own = deletion.purge_versions(earlier, plan.finder, done, only_tagged_must_tell=True)
        purged, rewritten, ended = [*purged, *own.purged], rewritten | own.rewritten_tags, ended | own.ended_tags
    doomed, tags = [], store.tags()
    for found in searched:
        output = found.output
        has_names = output and any(
            plan.finder.is_in_name(name) for each in output.splits.values() for name in each.partitions
        )
        if found.id == done.version or not (output is None or len(found.rows) or has_names or plan.is_in(output)):
            continue
        doomed.append(found.id)
        if output and (names := [name for name, version_id in tags.items() if version_id == found.id]):
            with begin(store.path, output, conditional=True) as transaction:
                _stage(transaction, plan.finder, plan)
                note = deletion.note_after(store.deletion_notes(found.id), found.rows)
                rewritten |= dict.fromkeys(names, transaction.commit_in_place_of_base(note).id)
    ended |= store.purge(doomed)
    left_in = _mentions(plan.finder, [output_of(store.path, kept) for kept in store.versions()])
    return Deletion(done.rows, done.version, (*purged, *doomed), rewritten, ended, tuple(sorted(left_in)))


def _mentions(finder: RawFinder, kept: list[Output]) -> set[str]:
    places = {place for output in kept for info in output.splits.values() for place in finder.mentions(info)}
    for graph in {finder.maker(output).graph for output in kept}:
        places.update(graph.mentions(finder.column, finder.tokens))
    return places
