"""Arrays as JSON text, a column at a time. The text is what Python's `json` gives for each value."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.arrow import lists

_TEXT = pa.large_string()
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_PLAIN_FLOATS = (1e-4, 1e10)  # between these, neither Python nor Arrow writes an exponent


def json_of(array: pa.Array) -> pa.Array:
    """The text of each value, with no spaces. `array` holds numbers, bools and text, in any lists and structs."""
    type_ = array.type
    if pa.types.is_struct(type_):
        fields = zip(type_.names, array.flatten(), strict=True)
        parts = [part for name, field in fields for part in (f",{_ENCODER.encode(name)}:", json_of(field))]
        texts = joined("{" + parts[0][1:], *parts[1:], "}") if parts else pa.repeat(_scalar("{}"), len(array))
    elif lists.is_list(type_):
        items = lists.nest([lists.lengths_of(array)], json_of(lists.items_of(array)))
        texts = joined("[", pc.binary_join(items, _scalar(",")), "]")
    elif lists.is_text(type_):
        texts = _strings(array.cast(_TEXT))
    elif pa.types.is_floating(type_):
        texts = _floats(array.cast(pa.float64()))
    else:
        texts = array.cast(_TEXT)
    return pc.if_else(array.is_null(), _scalar("null"), texts) if array.null_count else texts


def joined(*parts: pa.Array | str) -> pa.Array:
    """For each row, the parts one after another."""
    return pc.binary_join_element_wise(*(_scalar(part) if isinstance(part, str) else part for part in (*parts, "")))


def bytes_of(texts: pa.LargeStringArray) -> np.ndarray:
    """All of them, one after another."""
    _, offsets, data = texts.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]] if len(texts) else (0, 0)
    return np.frombuffer(data or b"", np.uint8)[start:stop]


def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, _TEXT)


def _strings(texts: pa.Array) -> pa.Array:
    quoted, data = joined('"', texts, '"'), bytes_of(texts)
    if not ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        return quoted
    return _with_pythons(quoted, texts, pc.match_substring_regex(texts, r'["\\\x00-\x1f]').fill_null(False))


def _floats(floats: pa.Array) -> pa.Array:
    values = floats.fill_null(0).to_numpy()
    sizes, texts = np.abs(values), floats.cast(_TEXT)
    is_plain = (values == 0) | ((sizes >= _PLAIN_FLOATS[0]) & (sizes < _PLAIN_FLOATS[1]))
    with np.errstate(invalid="ignore"):
        is_whole = values == np.trunc(values)
    texts = pc.if_else(is_whole, joined(texts, ".0"), texts) if is_whole.any() else texts
    return texts if is_plain.all() else _with_pythons(texts, floats, pa.array(~is_plain))


def _with_pythons(texts: pa.Array, values: pa.Array, mask: pa.Array) -> pa.Array:
    """`texts`, with Python's own text of the `values` under `mask`."""
    return pc.replace_with_mask(texts, mask, pa.array(map(_ENCODER.encode, values.filter(mask).to_pylist()), _TEXT))
