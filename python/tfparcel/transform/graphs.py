"""What parcelio.outputs.graphs asks of a saved model."""

import functools
import gzip
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from parcelio import examples
from parcelio.arrow import lists
from parcelio.datasets.lineage import Origin
from parcelio.files.columns import Column
from parcelio.outputs import layout
from parcelio.outputs.graphs import Uses
from parcelio.outputs.vocabularies import history, stable
from parcelio.schema.dtypes import arrow_type
from parcelio.stats import tokens
from parcelio.store import Store
from tfparcel import files
from tfparcel._compat import tft_keys
from tfparcel.files.columns import columns_of
from tfparcel.transform import model, reading, spelling
from tfparcel.transform.flow import Flow
from tfparcel.transform.lineage import origin_of
from tfparcel.transform.loading import Transform, load_confined, load_transform
from tfparcel.transform.publishing import adopt_stock_layout

__all__ = ["adopt_stock_layout", "open_graph", "stock_digest"]

_UNHEARD_OF = -8_613_407_115_062_794_233


def stock_digest(store: Store) -> str:
    return reading.find(store).digest


def open_graph(directory: str, *, is_trusted: bool = True) -> "Graph":
    return Graph((load_transform if is_trusted else load_confined)(directory))


class Graph:
    """A loaded transform, as a `parcelio.outputs.graphs.Graph`."""

    def __init__(self, transform: Transform) -> None:
        self._transform, self._meaning = transform, transform.meaning
        saved = model.read(f"{transform.local_directory}/{layout.TRANSFORM_FN_DIR}")
        self._flow = Flow(saved, self._meaning.recipes.lookups)
        self._features = transform.raw_feature_spec() or {}
        self._required = transform.required_inputs
        self._names = {self._meaning.vocabularies.file(name): name for name in transform.vocabulary_names}
        self.ids = functools.cache(self._meaning.ids)
        self.unknown_ids = functools.cache(self._unknown_ids)

    def raw_name(self, column: str) -> str:
        if column in self._transform.input_spec or column not in self._required:
            return column
        ids = self._flow.ids_in(column)
        return self._flow.copy_of(column) or (ids and ids.of_input) or column

    def uses(self, column: str) -> Uses:
        spec = self._transform.input_spec.get(column)
        if spec is None:
            return Uses()
        feature, lookups, derived = self._features.get(column), dict[str, str](), dict[str, str]()
        outputs = [output for output, inputs in self._required.items() if column in inputs]
        for output in outputs:
            if (ids := self._flow.ids_in(output)) and column in self._flow.inputs_by_file[ids.file]:
                is_plain = ids.of_input == column and feature and not isinstance(feature, tf.io.SparseFeature)
                (lookups if is_plain else derived)[output] = self._names[ids.file]
        return Uses(
            columns_of({column: feature})[0] if feature else Column(column, column, spec.dtype.name, depth=1),
            tuple(output for output in outputs if self._flow.copy_of(output) == column),
            lookups,
            derived,
            tuple(name for file, name in self._names.items() if self._may_hold(file, column, outputs)),
        )

    def _unknown_ids(self, column: str, output: str) -> Sequence[int]:
        found = self._transform(self._rows_of(column, pa.array([_UNHEARD_OF])))[output]
        values = found.flat_values if isinstance(found, tf.RaggedTensor) else getattr(found, "values", found)
        return list(np.ravel(values))

    def tokens_of(self, column: str, values: pa.Array) -> dict[str, pa.Array]:
        found: dict[str, list[pa.Array]] = {}
        for op, keys in (self._computed(self._transform.tokens_looked_up, {column: values}) or {}).items():
            file = self._meaning.recipes.lookups[op]
            if self._flow.inputs_by_file[file] == {column}:
                found.setdefault(self._names[file], []).append(tokens.as_bytes(pa.array(keys.numpy())))
        every = {name: pa.concat_arrays(arrays) for name, arrays in found.items()}
        made = {name: own.filter(stable.can_have_ids(own)) for name, own in every.items()}
        looked_up = {self._names[file] for file in self._flow.inputs_by_file}
        if others := [
            name for name in self._names.values() if not (name in looked_up and self._meaning.holds_ids(name))
        ]:
            made |= dict.fromkeys(others, _as_in_files(self._spellings(column, values)))
        return made

    def crossed_tokens(self, column: str, values: pa.Array) -> dict[str, pa.Array]:
        found = {}
        for file, inputs in self._flow.inputs_by_file.items():
            if inputs > {column} and self._meaning.holds_ids(name := self._names[file]):
                asked = self._computed(self._transform.tokens_looked_up, self._probe(column, inputs)) or {}
                own = (keys for op, keys in asked.items() if self._meaning.recipes.lookups[op] == file)
                contexts = spelling.contexts_of(keys.numpy() for keys in own if keys.dtype == tf.string)
                if contexts := set(filter(spelling.is_set_off, contexts)):
                    known = tokens.whole(self.ids(name)["token"])
                    have = spelling.have_values(known.to_pylist(), self._spellings(column, values), contexts)
                    found[name] = known.filter(have)
        return found

    def embeds(self, column: str, values: pa.Array) -> bool:
        outputs = [output for output, inputs in self._required.items() if column in inputs]
        keys = {output: own for output in outputs if (own := self._constant_keys(output))}
        crossed = [
            name
            for file, inputs in self._flow.inputs_by_file.items()
            if inputs > {column} and not self._meaning.holds_ids(name := self._names[file])
        ]
        if not (keys or crossed):
            return False
        spellings = self._spellings(column, values)
        if any(not own.isdisjoint(spellings) for own in keys.values()):
            return True
        others = {name for output in outputs for name in self._required[output]} - {column}
        in_files = (tft_keys.unescaped_key(key) for name in crossed for key in self._keys(name)["token"].to_pylist())
        made = self._computed(self._transform.texts_made_from, self._probe(column, others))
        contexts = spelling.contexts_of(each.numpy() for each in made or ())
        return bool(spelling.have_values(itertools.chain(in_files, *keys.values()), spellings, contexts).any())

    def mentions(self, column: str, values: pa.Array) -> Iterator[str]:
        given, outputs = values.to_pylist(), [output for output, inputs in self._required.items() if column in inputs]
        for file, name in self._names.items():
            if self._may_hold(file, column, outputs) and self._flow.inputs_by_file.get(file) != {column}:
                keys = self._keys(name)["token"]
                keys = keys.filter(~stable.are_fillers(keys)).to_pylist()
                if spelling.any_spells(
                    keys if self._meaning.holds_ids(name) else map(tft_keys.unescaped_key, keys), given
                ):
                    yield f"a key of the file {name!r}"
        for output in outputs:
            if len(self._required[output]) > 1 and spelling.any_spells(self._constant_keys(output), given):
                yield f"a key of the statistics of {output!r}"

    def without(self, gone: Mapping[str, pa.Array]) -> dict[str, bytes]:
        changed = {}
        for file, name in self._names.items():
            if name in gone and len(found := (keys := self._keys(name)).filter(pc.is_in(keys["token"], gone[name]))):
                lines = self._with_fillers(name, found)
                is_text = not file.endswith(".tfrecord.gz")
                content = b"".join(tokens.text_of(lines)) if is_text else gzip.compress(examples.frame(lines), mtime=0)
                changed[f"{layout.ASSETS}/{file}"] = content
        if changed and (meaning := self._meaning).stable:
            paths = {name: f"{layout.ASSETS}/{meaning.vocabularies.file(name)}" for name in meaning.stable}
            texts = {name: changed.get(path) or meaning.text(name) for name, path in paths.items()}
            changed[layout.ID_HISTORY] = history.file_of(
                {name: meaning.history(name) for name in texts}, texts.__getitem__
            )
        return changed

    def origin(self) -> Origin:
        return origin_of(self._transform)

    def _keys(self, name: str) -> pa.Table:
        """As `ids`, also of a file of statistics, whose line is some numbers, a space and a key."""
        if self._meaning.holds_ids(name):
            return self.ids(name)
        lines = self._meaning.vocabularies.lines(name)
        keys = pc.replace_substring_regex(lines, "^[^ ]* ", "", max_replacements=1)
        return pa.table({"token": keys, "id": np.arange(len(lines))})

    def _spellings(self, column: str, values: pa.Array) -> set[bytes]:
        """The values, and the texts made from them that still spell them, as "user-ada" does "Ada".

        No row shows which key of some statistics it has. A key that is less than the value may be others' too.
        """
        given = values.to_pylist()
        found, probed = set(given), pa.array([*given, spelling.PROBE.encode()], tokens.BYTES)
        # A key that has the probe has any value whole, even amid letters. A module's checks may refuse the probe.
        for rows in (probed, values):
            for made in (texts := self._computed(self._transform.texts_made_from, {column: rows})) or ():
                if len(made := made.numpy()) == len(rows):
                    is_whole = rows is probed and spelling.PROBE.encode() in made[-1]
                    pairs = zip(given, made, strict=False)
                    found |= {text for value, text in pairs if is_whole or spelling.spells(text, value)}
            if texts is not None:
                break
        return found

    def _constant_keys(self, output: str) -> set[bytes]:
        constants = (tensor for _, tensor in self._meaning.recipes.constants_of(output) if tensor.tensor_shape.dim)
        return {item for tensor in constants for item in tensor.string_val}

    def _probe(self, column: str, others: Iterable[str]) -> dict[str, pa.Array]:
        """Rows that show where the column's value stands in what is made from it and from the columns `others`."""
        rows = {name: pa.array(spelling.FILLERS) for name in others if self._has_rows(name)}
        return {**rows, column: pa.array([spelling.PROBE] * len(spelling.FILLERS))}

    def _has_rows(self, column: str) -> bool:
        return column in self._features and not isinstance(self._features[column], tf.io.SparseFeature)

    def _computed(self, function: Callable[[Mapping[str, Any]], Any], columns: Mapping[str, pa.Array]) -> Any:
        """What `function` gives for rows of those values, or None if there can be no such rows."""
        if not all(self._has_rows(name) and len(values) for name, values in columns.items()):
            return None
        try:
            return function({name: self._rows_of(name, values)[name] for name, values in columns.items()})
        except (tf.errors.InvalidArgumentError, pa.ArrowInvalid):
            return None

    def _rows_of(self, column: str, values: pa.Array) -> dict[str, Any]:
        """A batch of that feature alone, with a row for each value."""
        features = {column: self._features[column]}
        (read,) = columns_of(features)
        items = tokens.as_bytes(values).take(np.repeat(np.arange(len(values)), read.block_size))
        items = items if read.dtype == "string" else items.cast(pa.large_string()).cast(arrow_type(read.dtype))
        levels = [np.full(len(values), size) for size in (*[1] * (read.depth - 1), read.block_size)]
        return files.to_tensors(pa.record_batch({column: lists.nest(levels, items).cast(read.type)}), features)

    def _may_hold(self, file: str, column: str, outputs: Sequence[str]) -> bool:
        """One that no output uses may have been made from any input."""
        if file in self._flow.inputs_by_file:
            return column in self._flow.inputs_by_file[file]
        users = self._meaning.outputs_of(self._names[file])
        return not users or not set(users).isdisjoint(outputs)

    def _with_fillers(self, name: str, gone: pa.Table) -> pa.Array:
        """The vocabulary's lines, with a filler for each token of `gone`. A count on the line stays."""
        lines, ids = self._meaning.vocabularies.lines(name), gone["id"].to_numpy()
        are_integers = pc.all(pc.match_substring_regex(self.ids(name)["token"], r"^-?\d+$")).as_py()
        is_numeric = are_integers and name not in self._meaning.stable  # its table may take no other keys
        new = []
        for number, line, token in zip(
            ids.tolist(), lines.take(ids).to_pylist(), gone["token"].to_pylist(), strict=True
        ):
            filler = f"{number - 2**63}" if is_numeric else f"<tfparcel:{stable.FORGOTTEN}:{number}>"
            new.append(line.removesuffix(token) + filler.encode())
        places = np.arange(len(lines))
        places[ids] = len(lines) + np.arange(len(ids))
        return pa.concat_arrays([lines, pa.array(new, tokens.BYTES)]).take(places)


def _as_in_files(keys: set[bytes]) -> pa.Array:
    """With each form that a key has on a line beside numbers, where it can hold no space."""
    escaped = tft_keys.escaped_keys(tf.constant(list(keys), tf.string)).numpy()
    return pa.array(sorted({*keys, *escaped, *(key.replace(b" ", b"__SPACE__") for key in keys)}), tokens.BYTES)
