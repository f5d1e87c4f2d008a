"""Loads weights that were trained with other ids: each row goes to its token, or the whole load is refused."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import keras

from parcelio.errors import InputError
from tfparcel._compat.keras_loading import Loading, converting, row_slots
from tfparcel.keras.embedding import Embedding
from tfparcel.keras.id_flow import IdFlow
from tfparcel.keras.row_map import RowMap
from tfparcel.keras.transform_layer import TransformLayer
from tfparcel.transform.id_digests import IdDigests


@contextlib.contextmanager
def following_tokens(loading: Loading) -> Iterator[None]:
    """The context in which Keras loads a model. What it refuses, it refuses before any weight has changed."""
    tables = _saved_ids_of_tables(loading)
    restored: set[str] = set()  # the fingerprints of the transforms that come out of the file with the weights
    for layer, path in loading.parts:
        if isinstance(layer, TransformLayer) and loading.has_assets:
            found = (layer.saved_ids(loading.store_at(path), table.vocabulary) for table, _ in tables)
            restored |= {ids.fingerprint for ids in found if ids}
        elif isinstance(layer, TransformLayer):
            _require_carried(loading.model, layer, loading.store_at(path))
    as_saved = [(table, ids) for table, ids in tables if table.has_ids(ids) or ids.fingerprint in restored]
    for table, ids in as_saved:
        if len(ids) != table.input_dim:
            raise InputError(
                f"the saved transform gives {len(ids):,} ids of {table.vocabulary!r}, but the model's constructor has "
                f"made {table.name} for {table.input_dim:,}. Make the model, and call its load_weights"
            )
    maps = [(table, RowMap(ids, table.ids())) for table, ids in tables if (table, ids) not in as_saved]
    with contextlib.ExitStack() as stack:
        for saveable, converters in _converters(loading, maps):
            stack.enter_context(converting(saveable, converters))
        for table, ids in as_saved:
            table.take_ids(ids)
        yield


def _saved_ids_of_tables(loading: Loading) -> list[tuple[Embedding, IdDigests]]:
    found = []
    for layer, path in loading.parts:
        if isinstance(layer, Embedding) and len((store := loading.store_at(path)).keys()):  # or else Keras reports it
            if (ids := layer.saved_ids(store)) is None:
                raise InputError(
                    f"the weights for {layer.name} do not record their tokens, as those of Keras's own Embedding do "
                    "not. If you know that the ids are the same, load them into that layer, and copy the rows"
                )
            found.append((layer, ids))
    return found


def _converters(loading: Loading, maps: list[tuple[Embedding, RowMap]]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """For each table and optimizer, a function for each of its saved arrays that has rows to move."""
    optimizers = [part for part, _ in loading.parts if isinstance(part, keras.optimizers.Optimizer)]
    by_variable = {
        id(variable): functools.partial(row_map, variable=variable)
        for table, row_map in maps
        for variable in (table.embeddings, *(slot for one in optimizers for slot in row_slots(one, table.embeddings)))
    }
    # An optimizer that wraps another saves that one's variables too.
    for saveable in (*(table for table, _ in maps), *optimizers):
        places = enumerate(map(id, saveable.variables))
        yield saveable, {str(place): by_variable[key] for place, key in places if key in by_variable}


def _require_carried(model: Any, layer: TransformLayer, store: Any) -> None:
    flow = None
    for name, ids in layer.ids().items():
        if (old := layer.saved_ids(store, name)) is None or not (changes := ids.changes_from(old)):
            continue
        flow = flow or IdFlow(model, layer)
        if weights := flow.other_weights(name, old, ids):
            raise InputError(
                f"the weights were trained with other ids than those of {layer.transform.meaning.title}: in the "
                f"vocabulary {name!r}, {changes}, and {weights} cannot follow their tokens. Give these ids only to a "
                "tfparcel.keras.Embedding of this transform, or make the model with the transform that the weights "
                "were trained with. Nothing was loaded"
            )
