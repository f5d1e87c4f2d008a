"""Writes a module for `tfparcel transform` from what inference found."""

import itertools
import json
import re
from collections.abc import Sequence

from parcelio.files.infer.inference import Findings
from parcelio.files.infer.tally import Finding

_STARTER = '''\
"""Preprocessing for {rows:,} rows. Remove the features that the model does not need, and edit the rest."""

import tensorflow as tf
import tensorflow_transform as tft

import tfparcel as tp

GAP = -(2**63)  # stands for an empty cell among integers, as NaN does among floats

# An empty cell stops the job, unless its feature has a default_value.
FEATURES = {{
{features}
}}

# A feature that is in none of these lists goes through as it is.
{lists}
NUMBERS_WITH_GAPS = [
    name
    for name, feature in FEATURES.items()
    if isinstance(getattr(feature, "default_value", None), int | float) and name not in LABELS + CATEGORICAL + IDS
]


def is_gap(values):
    if values.dtype == tf.float32:
        return tf.math.is_nan(values)
    return values == ("" if values.dtype == tf.string else GAP)


if LABELS:

    def filter_fn(inputs):
        # A row with no label is left out.
        return ~tf.reduce_any([is_gap(inputs[name]) for name in LABELS], axis=0)


def preprocessing_fn(inputs):
    outputs = dict(inputs)
    for name in SCALED:
        outputs[name] = tft.scale_to_z_score(inputs[name])
    for name in CATEGORICAL:
        outputs[name] = tp.stable_ids(inputs[name], {vocabulary}, capacity=10_000)
    for name in IDS:
        # Where values come and go, add frequency_threshold= and expire_after=.
        outputs[name] = tp.stable_ids(inputs[name], {vocabulary}, capacity=1_000_000)
    for name in NUMBERS_WITH_GAPS:
        # A gap becomes 0, and is marked. In a scaled feature that is the mean, which leaves gaps out.
        outputs[name] = tf.where(is_gap(inputs[name]), tf.zeros_like(outputs[name]), outputs[name])
        outputs[name + "{missing}"] = tf.cast(is_gap(inputs[name]), tf.int64)
    return outputs
'''
_LISTS = ("LABELS", "SCALED", "CATEGORICAL", "IDS")
_ID = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|hash|key)s?)$|[a-z](Id|ID)s?$")
_LABEL = re.compile(r"(?i:(^|[\W_])(label|target)s?)$|[a-z](Label|Target)s?$")
# These name a label only if the column holds nothing but 0 and 1.
_OUTCOME = re.compile(r"((is|has)_?)?(y|class|outcome|click(ed)?|converted|conversion|purchased?|bought|liked)", re.I)
_WEIGHT = re.compile(r"((sample|example|row|instance|label|loss)[\W_]?)?weights?", re.IGNORECASE)
_TIME = re.compile(r"(^|[\W_])(timestamp|ts|epoch|(created|updated|deleted)_at)$", re.IGNORECASE)
_MAX_NAME = 40  # characters of a vocabulary's name, which names its file


def starter_module(found: Findings) -> str:
    """The source of a module that `tfparcel transform` runs as it is. `found` must have the columns' traits."""
    names: dict[str, list[str]] = {role: [] for role in _LISTS}
    lines = []
    for column in found.columns:
        role, reason = _role(column)
        if role:
            names[role].append(column.name)
        if _is_label(column) and not (column.depth or column.fixed):
            names["LABELS"].append(column.name)
        lines += _feature_lines(column, reason)
    lists = [f"{role} = {_list(names[role])}" for role in _LISTS]
    if renamed := _vocabulary_names([*names["CATEGORICAL"], *names["IDS"]]):
        pairs = ", ".join(f"{_literal(name)}: {_literal(other)}" for name, other in renamed.items())
        lists.append(f"VOCABULARY_NAMES = {{{pairs}}}  # where the feature's own would not do for a file")
    return _STARTER.format(
        rows=found.rows,
        features="\n".join(f"    {line}" for line in lines),
        lists="\n".join(lists),
        missing=_missing_suffix(found),
        vocabulary="VOCABULARY_NAMES.get(name, name)" if renamed else "name",
    )


def gap_default(dtype: str, shape: Sequence[int]) -> str:
    """The source of the default_value by which a starter module takes an empty cell."""
    return f"[0.0] * {shape[0]}" if shape else {"string": '""', "int64": "GAP", "float32": 'float("nan")'}[dtype]


def _role(column: Finding) -> tuple[str | None, str | None]:
    """The list that scales the column or gives it ids, or else why there is none."""
    traits, dtype = column.traits, _dtype(column)
    if traits.is_time or (dtype != "string" and _TIME.search(column.name)):
        return None, "a time: derive the hour, the weekday or an age from it"
    if dtype != "string" and _is_label(column):
        return None, "a label"
    if dtype == "float32":
        if _vector_shape(column):
            return None, "a vector"
        if _WEIGHT.fullmatch(column.name):
            return None, "taken for the rows' weights"
        return (None, "0 or 1") if traits.is_binary else ("SCALED", None)
    is_id = bool(_ID.search(column.name)) or traits.exceeds_int64
    if traits.is_unique and (dtype == "string" or is_id) and not column.depth:
        return None, "no value repeats, so a vocabulary would learn nothing"
    if is_id and column.dtype != "bool":
        return "IDS", None
    return "CATEGORICAL" if dtype == "string" else None, None


def _is_label(column: Finding) -> bool:
    is_binary = column.dtype == "bool" or (column.dtype != "string" and column.traits.is_binary)
    return bool(_LABEL.search(column.name) or (is_binary and _OUTCOME.fullmatch(column.name)))


def _has_gaps(column: Finding) -> bool:
    """Whether it has one value a row, or none."""
    return bool(column.empty_rows or column.traits.has_nan) and not (column.depth or column.fixed)


def _missing_suffix(found: Findings) -> str:
    """One that makes no column's name of another's."""
    names = {column.name for column in found.columns}
    suffixes = (f"_is_missing_{number}" if number > 1 else "_is_missing" for number in itertools.count(1))
    return next(suffix for suffix in suffixes if not any(name + suffix in names for name in names))


def _vocabulary_names(features: Sequence[str]) -> dict[str, str]:
    """Other names for the vocabularies whose files would have none, too long a one, or that of another."""
    taken, renamed = set[str](), {}
    for name in features:
        stem = re.sub(r"[\W_]+", "_", name).strip("_")[:_MAX_NAME]
        options = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
        free = next(option for option in options if option and option.lower() not in taken)
        taken.add(free.lower())
        if free != stem or len(name) > _MAX_NAME:
            renamed[name] = free
    return renamed


def _dtype(column: Finding) -> str:
    """tf.Transform knows these three dtypes only."""
    if column.time_type is not None:
        return "int64"
    if column.dtype == "string" or column.traits.exceeds_int64:
        return "string"
    return "float32" if "float" in column.dtype else "int64"


def _vector_shape(column: Finding) -> list[int]:
    length = column.traits.list_length or 0
    if "float" in column.dtype and length > 1:
        return [length]
    return [] if column.depth else list(column.fixed)


def _feature_lines(column: Finding, reason: str | None) -> list[str]:
    dtype, shape = _dtype(column), _vector_shape(column)
    if column.depth and not shape:
        keys = [f"{column.name}.row_lengths_{level}" for level in range(1, column.depth)]
        partitions = [
            *(f"tf.io.RaggedFeature.RowLengths({_literal(key)})" for key in keys),
            *(f"tf.io.RaggedFeature.UniformRowLength({size})" for size in column.fixed),
        ]
        extra = f", partitions=[{', '.join(partitions)}]" if partitions else ""
        feature = f"RaggedFeature(tf.{dtype}{extra}, row_splits_dtype=tf.int64)"
    else:
        default = f", default_value={gap_default(dtype, shape)}" if column.empty_rows or _has_gaps(column) else ""
        feature = f"FixedLenFeature({shape}, tf.{dtype}{default})"
    remarks = [f"{column.empty_rows:,} empty" if column.empty_rows else None, reason]
    remark = "; ".join(filter(None, remarks))
    # A note quotes a path and a cell, which must not end the comment.
    comments = [f"# This column {note}.".encode("unicode_escape").decode() for note in _notes(column)]
    return [*comments, f"{_literal(column.name)}: tf.io.{feature}," + (f"  # {remark}" if remark else "")]


def _notes(column: Finding) -> list[str]:
    notes = [column.note] if column.note else []
    if column.time_type is not None:
        notes = [f"is a {column.time_type}, and is read as a count of that unit"]
    if column.traits.exceeds_int64 and column.dtype != "string":
        notes.append("has integers that are too large for int64, and is read as text")
    if column.traits.rounded and _dtype(column) == "float32":
        notes.append(f"has numbers that float32 rounds, such as {column.traits.rounded[:40]}")
    if column.empty_items:
        notes.append("has gaps among its items, so each item is a list of one value or none")
    return notes


def _literal(text: str) -> str:
    """In ASCII, so that the module is the same whatever the encoding of the terminal that it passes through."""
    return json.dumps(text) if text.isascii() else ascii(text)


def _list(names: Sequence[str]) -> str:
    items = list(map(_literal, names))
    line = f"[{', '.join(items)}]"
    return line if len(line) <= 80 else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
