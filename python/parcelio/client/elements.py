"""Python's numbers and strings as the elements of a dtype: checked, and as the bytes of a row."""

import contextlib
import itertools
import numbers
import operator
import struct
from collections.abc import Sequence
from typing import Any

from parcelio.client import rest
from parcelio.errors import InputError

_INTEGERS = dict(int8="b", int16="h", int32="i", int64="q", uint8="B", uint16="H", uint32="I", uint64="Q")  # noqa: C408
_INTEGERS |= {f"q{name}": _INTEGERS[name] for name in ("int8", "int16", "int32", "uint8", "uint16")}
_FLOATS = {"float16": "e", "bfloat16": "f", "float32": "f", "float64": "d"}
_COMPLEX = {"complex64": "float32", "complex128": "float64"}


def checked(values: Sequence[Any], dtype: str) -> list[Any]:
    """`values` as text, bytes, bools, ints, floats or complex numbers. Nothing but the precision of a float is lost."""
    if dtype == "string":
        return _strings(values)
    if dtype == "bool":
        return _of_kind(values, bool, bool, dtype)
    if dtype in _INTEGERS:
        converted = _of_kind(values, numbers.Integral, int, dtype)
    elif dtype in _FLOATS:
        converted = _of_kind(values, numbers.Real, float, dtype)
    elif dtype in _COMPLEX:
        converted = _of_kind(values, numbers.Complex, complex, dtype)
    else:
        raise InputError(f"Python has no values of {dtype}")
    if not _fit(converted, dtype):
        raise InputError(f"{next(value for value in converted if not _fit([value], dtype))} does not fit {dtype}")
    return converted


def to_bytes(values: Sequence[Any], dtype: str) -> bytes:
    """The numbers that `checked` gave, as docs/byte-format.md lays it out."""
    if dtype == "bool":
        return bytes(values)
    if dtype in _COMPLEX:
        return to_bytes([part for value in values for part in (value.real, value.imag)], _COMPLEX[dtype])
    packed = struct.pack(f"<{len(values)}{_INTEGERS.get(dtype) or _FLOATS[dtype]}", *values)
    if dtype == "bfloat16":  # the upper half of a float32, rounded to even
        words = struct.unpack(f"<{len(values)}I", packed)
        return to_bytes([(word + 0x7FFF + (word >> 16 & 1)) >> 16 & 0xFFFF for word in words], "uint16")
    return packed


def to_row_bytes(values: Sequence[Any], dtype: str, splits: Sequence[int]) -> list[bytes]:
    """The bytes of the values between each two splits."""
    if dtype == "string":
        text, sizes = _joined(values)
        lengths, starts = to_bytes(sizes, "uint32"), list(itertools.accumulate(sizes, initial=0))
        return [
            lengths[4 * start : 4 * stop] + text[starts[start] : starts[stop]]
            for start, stop in itertools.pairwise(splits)
        ]
    packed = to_bytes(values, dtype)
    width = len(packed) // max(len(values), 1)
    return [packed[width * start : width * stop] for start, stop in itertools.pairwise(splits)]


def _joined(strings: Sequence[Any]) -> tuple[bytes, list[int]]:
    """The bytes of all, and how many each has."""
    with contextlib.suppress(TypeError, UnicodeEncodeError):
        return "".join(strings).encode("ascii"), list(map(len, strings))
    encoded = [value if type(value) is bytes else value.encode() for value in strings]
    return b"".join(encoded), list(map(len, encoded))


def to_json(values: list[Any], dtype: str) -> list[Any]:
    """What `checked` gave, as a request holds it."""
    if dtype != "string" or _is_text(values):
        return values
    with contextlib.suppress(TypeError, UnicodeDecodeError):
        return list(map(bytes.decode, values))
    return [rest.string_to_json(value) if type(value) is bytes else value for value in values]


def _fit(values: Sequence[Any], dtype: str) -> bool:
    try:
        to_bytes(values, dtype)
    except (struct.error, OverflowError):
        return False
    return True


def _of_kind(values: Sequence[Any], kind: type, convert: type, dtype: str) -> list[Any]:
    if operator.countOf(map(type, values), convert) == len(values):
        return list(values)
    if convert is float and types_of(values) <= {int, float}:
        with contextlib.suppress(OverflowError):
            return list(map(float, values))
    converted = []
    for value in values:
        if type(value) is not convert:
            value = plain(value)
            if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
                raise InputError(f"expected {dtype}, found {described(value)}")
            try:
                value = convert(value)
            except OverflowError:
                raise InputError(f"{described(value)} does not fit {dtype}") from None
        converted.append(value)
    return converted


def _strings(values: Sequence[Any]) -> list[Any]:
    return list(values) if _is_text(values) or types_of(values) == {bytes} else list(map(_string, values))


def _is_text(values: Sequence[Any]) -> bool:
    """Whether each is a str without a lone surrogate."""
    try:
        "".join(values).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def _string(value: Any) -> str | bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str) and not rest.is_base64(value):
        raise InputError(f"expected a string, found {described(value)}")
    try:
        content = rest.string_from_json(value)
    except ValueError as error:  # a lone surrogate, or no base64
        raise InputError(f"{described(value)} is not a valid string: {error}") from None
    return value if isinstance(value, str) else content


def types_of(values: Sequence[Any]) -> set[type]:
    """Checks ask this of a whole column first, which takes no step of Python's for each value."""
    return set(map(type, values))


def plain(value: Any) -> Any:
    """A NumPy array or scalar as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def described(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__}"
    text = repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
