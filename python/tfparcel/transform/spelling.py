"""Recognizes a raw value inside the keys that a transform makes from it, such as "user-ada" or "ada_oslo"."""

import os
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Two rows show where a key has a column's value: it is the probe in both, and the other columns differ. Digits are a
# value of any type, and have no letter case.
PROBE = "739104658"
FILLERS = ("1", "28")

_WORD = re.compile(r"\d+|[^\W\d_]+")
_UP_TO_A_SEPARATOR = re.compile(r"[^\W_]*.?", re.DOTALL)
_START, _END = "\x02", "\x03"
_VALUES_AT_ONCE = 500  # a longer pattern would pass RE2's limit of memory

Context = tuple[str, str]  # what stands before a value, and after it


def spells(text: bytes, value: bytes) -> bool:
    """Whether it has the value's words and numbers in a row, in any letter case: 7 is in "user7", and not in "17"."""
    own = _words(value)
    return not own.isspace() and own in _words(text)


def any_spells(keys: Iterable[bytes], values: Iterable[bytes]) -> bool:
    """As `spells`, for many of each."""
    return bool(_have_any(map(_words, keys), [own for own in map(_words, values) if not own.isspace()]).any())


def contexts_of(probed: Iterable[Sequence[bytes]]) -> set[Context]:
    """For each tensor that has the probe, the text beside it up to the nearest separator, or to another column."""
    found = set()
    for texts in probed:
        if around := [_framed(text).partition(PROBE) for text in texts if PROBE.encode() in text]:
            found.add((_shared([each[0][::-1] for each in around])[::-1], _shared([each[2] for each in around])))
    return found


def is_set_off(context: Context) -> bool:
    """Whether it is that of a part of a key, and shows where the value begins and ends."""
    before, after = context
    return context != (_START, _END) and all(edge and not edge.isalnum() for edge in (before[:1], after[-1:]))


def have_values(keys: Iterable[bytes], values: Collection[bytes], contexts: Collection[Context]) -> np.ndarray:
    """For each key, whether it has one of the values in one of those places, in any letter case."""
    wanted = [before + _folded(value) + after for before, after in contexts for value in values if value]
    return _have_any(map(_framed, keys), wanted)


def _have_any(texts: Iterable[str], parts: Sequence[str]) -> np.ndarray:
    array = pa.array(texts, pa.large_string())
    found = np.zeros(len(array), bool)
    for start in range(0, len(parts), _VALUES_AT_ONCE):
        pattern = "|".join(map(re.escape, parts[start : start + _VALUES_AT_ONCE]))
        found |= np.asarray(pc.match_substring_regex(array, pattern), bool)
    return found


def _words(text: bytes) -> str:
    return f" {' '.join(_WORD.findall(_folded(text)))} "


def _shared(texts: list[str]) -> str:
    return str(_UP_TO_A_SEPARATOR.findall(os.path.commonprefix(texts))[0])  # noqa: RUF071 (they are no paths)


def _folded(text: bytes) -> str:
    return text.decode(errors="replace").casefold()


def _framed(text: bytes) -> str:
    return f"{_START}{_folded(text)}{_END}"
