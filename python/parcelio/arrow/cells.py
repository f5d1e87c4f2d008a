"""Changes the type of flat values without changing one unnoticed, and says which one is in the way."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from parcelio.arrow.lists import first_true

_EXACT = 2**53  # A float64 holds every integer below it.
_MAX_VALUE_CHARS = 80
_COUNTS_A_DAY = {"day": 1, "s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_DAYS = (-12_687_427, 11_248_736)  # From 1970, with a day's room for the zone.


class CellError(Exception):
    """An error in one item of an array. Whoever knows its row and column makes the message for the user."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem


def shown(value: object) -> str:
    """`value` for a message: short, and with control characters escaped."""
    if isinstance(value, str | bytes) and len(value) > _MAX_VALUE_CHARS:
        return f"{value[:_MAX_VALUE_CHARS]!r}..."
    text = repr(value)
    return text if len(text) <= 4 * _MAX_VALUE_CHARS else f"{text[:_MAX_VALUE_CHARS]}..."


def refuse(mask: pa.Array | np.ndarray, values: pa.Array, problem: Callable[[Any], str]) -> None:
    """Raises at the first of `values` where `mask` is true."""
    if (index := first_true(mask)) is not None:
        value = values[index].as_py()
        raise CellError(index, f"{shown(value)} {problem(value)}")


@functools.cache
def numpy_type(type_: pa.DataType) -> np.dtype:
    return np.dtype(f"float{type_.bit_width}" if pa.types.is_floating(type_) else str(type_))


def cast(values: pa.Array, type_: pa.DataType, *, exact: bool = True, rounding_hint: str = "") -> pa.Array:
    """Numbers or bools as another such type. Only a float may be rounded, and only if not `exact`."""
    if values.type == type_:
        return values
    if pa.types.is_integer(values.type) and not pa.types.is_boolean(type_) and type_ != pa.float16():
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow takes only the integers that the other type has all of.
            return values.cast(type_, safe=not _are_small(values, type_))
    nulls = np.asarray(values.is_null()) if values.null_count else None
    source = values.fill_null(pa.array(np.zeros(1, numpy_type(values.type)))[0]).to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        result = source.astype(numpy_type(type_))
        # This comparison must round nothing itself. A long double holds every 64-bit integer and float, but is slow.
        is_small = float(source.min(initial=0)) > -_EXACT and float(source.max(initial=0)) < _EXACT
        wide = np.float64 if is_small else np.longdouble
        changed = (result.astype(wide) != source.astype(wide)) & ~np.isnan(result)
    if pa.types.is_floating(type_):
        refuse(np.isinf(result) & changed, values, lambda _: f"is too large for {result.dtype}")
        refuse(changed & exact, values, lambda _: f"would be rounded in {result.dtype}{rounding_hint}")
    else:
        refuse(changed, values, lambda _: f"does not fit {result.dtype}")
    return pa.array(result, type_, mask=nulls)


def _are_small(integers: pa.Array, type_: pa.DataType) -> bool:
    """Whether they surely fit a float type. Arrow checks far more slowly, since it steps round the nulls."""
    if not len(integers) or not pa.types.is_floating(type_):
        return False
    stored, limit = stored_numbers(integers), 2 ** (np.finfo(numpy_type(type_)).nmant + 1)
    if 0 <= int(np.bitwise_or.reduce(stored)) <= limit:  # One pass will do where none is negative.
        return True
    return bool(max(-int(stored.min()), int(stored.max())) <= limit)


def stored_numbers(numbers: pa.Array) -> np.ndarray:
    """A view of integers or floats. The place of a null may hold any."""
    dtype = numpy_type(numbers.type)
    if not len(numbers):
        return np.zeros(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, len(numbers), numbers.offset * dtype.itemsize)


def filled(values: pa.Array, default: Any) -> pa.Array:
    """As `fill_null`, which for numbers takes several times as long, since it branches at each run of nulls."""
    if not values.null_count or default is None:
        return values
    filling = pa.array([default], values.type)
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values.fill_null(filling[0])
    bits = np.frombuffer(values.buffers()[0], np.uint8)
    is_valid = np.unpackbits(bits, count=values.offset + len(values), bitorder="little")[values.offset :]
    words, word = (stored_numbers(each).view(f"u{values.type.byte_width}") for each in (values, filling))
    data = pa.allocate_buffer(words.nbytes)
    result = np.multiply(words ^ word if word[0] else words, is_valid, out=np.frombuffer(data, words.dtype))
    if word[0]:
        result ^= word
    return pa.Array.from_buffers(values.type, len(values), [None, data])


def time_text(times: pa.Array) -> pa.Array:
    """Dates or times as ISO 8601 text. For a year that its calendar lacks, Arrow would give a message as the value."""
    if pa.types.is_date(times.type) or pa.types.is_timestamp(times.type):
        unit = "day" if pa.types.is_date32(times.type) else getattr(times.type, "unit", "ms")
        counts = counts_of(times)
        days = counts.fill_null(0).to_numpy() // _COUNTS_A_DAY[unit]
        problem = f"as a {times.type} is beyond the years that text can have, -32767 to 32767; read it as an int64"
        refuse((days < _DAYS[0]) | (days > _DAYS[1]), counts, lambda _: problem)
    return times.cast(pa.large_string())


def counts_of(times: pa.Array) -> pa.Array:
    """Dates, times or durations as int64 counts of their unit."""
    return times.view(pa.int64() if times.type.bit_width == 64 else pa.int32()).cast(pa.int64())
