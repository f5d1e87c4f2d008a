"""Adds a version to a transform directory: stage it, commit it, mirror it, prune."""

from parcelio import fs, kinds
from parcelio.errors import DataLossError, NotFoundError
from parcelio.kinds import TRANSFORM, store_of
from parcelio.outputs import layout
from parcelio.outputs.mirror import Mirror
from parcelio.outputs.survey import require_replaceable, survey
from parcelio.store import Attempt, Store, check_keep
from tfparcel.errors import as_tensorflow_errors
from tfparcel.transform import raw_schema, reading, replacing

DEFAULT_KEEP = kinds.DEFAULT_KEEP[TRANSFORM]


@as_tensorflow_errors()
def publish_transform(
    source: fs.Path,
    path: fs.Path,
    *,
    keep: int | None = DEFAULT_KEEP,
    require_same_specs: bool = False,
    require_stable_ids: bool = False,
    raw_schema_text: str | None = None,
) -> str:
    """Makes a copy of the transform in `source` the current version of `path`. Returns the new version's id.

    Args:
      source: a directory that holds transform_fn/ and transformed_metadata/. One that lacks its model, schema or
        assets is refused before anything is written.
      path: any path. It is made if need be.
      keep: how many versions to keep, or None for all.
      require_same_specs: raise a ValueError, with the diff, if the input or output spec is not the current version's.
      require_stable_ids: likewise if an id of any vocabulary would change. Those of `stable_ids` are always checked.
      raw_schema_text: the Schema of the inputs, in text format. By default it is the source's, or else derived.
    """
    check_keep(keep)
    store = store_of(path, TRANSFORM)
    replacing.require_no_rows(store)
    reading.find(store_of(source, TRANSFORM))  # a wrong source raises before anything is made at `path`
    with store.begin() as attempt:
        reading.copy_transform(source, None, attempt.directory)
        add_raw_schema(attempt.directory, raw_schema_text)
        replacing.check_staged(attempt, require_same_specs=require_same_specs, require_stable_ids=require_stable_ids)
        return commit(attempt, keep, require_stable_ids)


def add_raw_schema(directory: str, text: str | None) -> None:
    """Gives a staged transform the schema `text`, or else marks the one that it has, or else derives one."""
    path = f"{directory}/{layout.RAW_SCHEMA}"
    content: bytes | None = None
    if text is not None:
        content = layout.given_schema(text.encode())
    elif fs.is_file(path):
        content = layout.given_schema(fs.read(path))
    elif fs.is_file(f"{directory}/{layout.MODEL}"):
        content = raw_schema.derive(directory)
    if content is not None:
        fs.remove(path)
        fs.make_directory(path.rpartition("/")[0])
        fs.create(path, content)


def commit(attempt: Attempt, keep: int | None, require_stable_ids: bool = False) -> str:
    """Publishes a staged transform. Calling it again, in any process, adds no second version."""
    store = store_of(attempt.store.path, TRANSFORM)
    adopt_stock_layout(store)
    require_replaceable(store)
    require = replacing.requirement_of(attempt, require_stable_ids)
    with Mirror(store) as mirror:
        with mirror.committing(attempt.id):
            attempt.commit(keep=None, require=require, conditional=replacing.guards_ids(attempt, require_stable_ids))
        mirrored = mirror.catch_up_after(attempt.id)
    store.tidy(keep, as_of=mirrored)
    return attempt.id


def adopt_stock_layout(store: Store) -> None:
    """Commits what stock code wrote as a version, so that it stays whole for readers and can be rolled back to."""
    while True:
        try:
            seen = survey(store)
        except DataLossError:
            return  # the current manifest is damaged, which the new version cures
        if not seen.is_stock:
            return
        try:
            info = reading.stock_info(store, seen)
        except (NotFoundError, DataLossError, ValueError):
            return  # half-written, or another writer has adopted it and is replacing it
        with store.begin() as attempt:
            if not reading.copy_files(info, attempt.directory):
                # Numbered as of the survey, so that it never follows what a faster writer has committed since.
                attempt.commit(keep=None, sequence=seen.listing.next_sequence)
                return
