"""Reads numbers from text as people write them, and changes their type, without changing a value unnoticed."""

import decimal
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcelio.arrow.cells import CellError, cast, numpy_type, refuse, shown, stored_numbers
from parcelio.files.options import GROUPED, MISSING, ROUNDING_HINT, NumberStyle

NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?|(?i:nan|inf|infinity))$"
# Digits with any of the marks that group them or set off a fraction, such as 1,234.5 or 1 234,5.
MARKED_NUMBER = "^[+-]?(\\d+[.,]\\d+|[1-9]\\d{0,2}([.,' \u00a0\u202f]\\d{3})+([.,]\\d+)?)$"

_SPACES = " \u00a0\u202f"
_SAFE_DIGITS = {16: 3, 32: 6, 64: 15}  # A decimal number of so many digits survives the trip through a float.


def parse(text: pa.Array, type_: pa.DataType, style: NumberStyle) -> pa.Array:
    """The numbers or bools that `text` spells. Blank cells become nulls; any other text is a CellError."""
    if style.nulls:
        text = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), pa.array(style.nulls, text.type)), None, text)
    if pa.types.is_boolean(type_):
        return _bools(text)
    integers = pa.types.is_integer(type_)
    if (style.decimal, style.thousands) == (".", None) and not (integers and _has_hexadecimal(text)):
        try:
            return text.cast(type_) if integers else _floats(text, text, type_, style)
        except pa.ArrowInvalid:
            pass  # Not every cell is in the plainest form.
    cells = normalize(text, style)
    if integers:
        cells = pc.if_else(pc.equal(pc.ascii_lower(cells), "true"), "1", cells)
        cells = pc.if_else(pc.equal(pc.ascii_lower(cells), "false"), "0", cells)
    refuse(pc.invert(pc.match_substring_regex(cells, NUMBER)), text, why_not_a_number)
    return _integers(cells, text, type_) if integers else _floats(cells, text, type_, style)


def normalize(text: pa.Array, style: NumberStyle) -> pa.Array:
    """Trims cells and rewrites their marks, so that those that are numbers in `style` match NUMBER."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(text), "\u2212", "-")
    if style.thousands:
        mark = f"[{_SPACES}]" if style.thousands in _SPACES else f"\\x{{{ord(style.thousands):x}}}"
        grouped = pc.match_substring_regex(cells, rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{style.decimal}]\d*)?$")
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    elif style.decimal == ".":
        cells = pc.if_else(pc.match_substring_regex(cells, GROUPED), pc.replace_substring(cells, ",", ""), cells)
    if style.decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    return pc.if_else(pc.is_in(cells, pa.array(["", *style.nulls], cells.type)), None, cells)


def why_not_a_number(cell: str) -> str:
    cell = cell.strip()
    if MISSING.fullmatch(cell):
        return f"is not a number; if it marks an empty cell, pass --null {shown(cell)}"
    if not re.match(MARKED_NUMBER, cell, re.ASCII):
        return "is not a number"
    marks = re.findall(r"[^\d+-]", cell)
    first = " " if marks[0] in _SPACES else marks[0]
    if len(set(marks)) > 1:
        return f"has its digits grouped; pass --thousands {first!r} --decimal {marks[-1]!r}"
    if len(marks) > 1 or first not in ".,":
        return f"has its digits grouped; pass --thousands {first!r}"
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell):
        return f"can be read in two ways; pass --decimal {first!r} or --thousands {first!r}"
    if first == ",":
        return "is a number only if ',' is its decimal mark; pass --decimal ',', or --list-separator NAME=, for lists"
    return "has '.' as its decimal mark; pass --decimal '.'"


def _has_hexadecimal(text: pa.Array) -> bool:
    """Arrow would read 0xFFFFFFFFFFFFFFFF as -1. Looking at all the bytes at once is far quicker than at each cell."""
    data = text.buffers()[2]
    return bool(data) and np.frombuffer(data, np.uint8).max() > ord("9")


def _bools(text: pa.Array) -> pa.Array:
    cells = pc.ascii_lower(normalize(text, NumberStyle()))
    refuse(pc.invert(pc.match_substring_regex(cells, "^(true|false|0|1)$")), text, lambda _: "is not true or false")
    return cells.cast(pa.bool_())


def _integers(cells: pa.Array, text: pa.Array, type_: pa.DataType) -> pa.Array:
    digits = pc.replace_substring_regex(cells, r"^\+?(-?\d+)(\.0*)?$", r"\1")
    unusual = pc.invert(pc.match_substring_regex(digits, r"^-?\d{1,18}$")).fill_null(False)
    # Exponents, fractions and very long numbers need exact arithmetic.
    limits = np.iinfo(str(type_))
    spelled = []
    for index, cell in zip(np.flatnonzero(unusual).tolist(), digits.filter(unusual).to_pylist(), strict=True):
        number = decimal.Decimal(cell)
        if not number.is_finite() or number != number.to_integral_value():
            raise CellError(index, _not_an_integer(text[index].as_py()))
        if not limits.min <= number <= limits.max:
            raise CellError(index, f"{shown(text[index].as_py())} does not fit {type_}")
        spelled.append(int(number))
    usual = cast(pc.if_else(unusual, "0", digits).cast(pa.int64()), type_)
    return pc.replace_with_mask(usual, unusual, pa.array(spelled, type_)) if spelled else usual


def _not_an_integer(cell: str) -> str:
    if grouped := re.fullmatch(r"\s*[+-]?[1-9]\d{0,2}([.,])\d{3}\s*", cell):
        return f"{shown(cell)} is not an integer; if {grouped[1]!r} groups its digits, pass --thousands {grouped[1]!r}"
    hint = f"; if it marks an empty cell, pass --null {shown(cell.strip())}" if MISSING.fullmatch(cell.strip()) else ""
    return f"{shown(cell)} is not an integer{hint}"


def _floats(cells: pa.Array, text: pa.Array, type_: pa.DataType, style: NumberStyle) -> pa.Array:
    values = cells.cast(type_)
    name = numpy_type(type_).name
    floats = stored_numbers(values)
    if np.isinf(floats).any():
        overflows = np.isinf(floats) & np.asarray(pc.match_substring_regex(cells, r"\d").fill_null(False))
        refuse(overflows, text, lambda _: f"is too large for {name}")
    if style.exact:
        refuse(_rounded(cells, values), text, lambda _: f"would be rounded in {name}{ROUNDING_HINT}")
    return values


def _rounded(cells: pa.Array, values: pa.Array) -> np.ndarray:
    """Where a float, printed to as many digits as were typed, is not the number that was typed."""
    long = pc.greater(pc.binary_length(cells), _SAFE_DIGITS[values.type.bit_width])
    doubtful = pc.or_(long, pc.match_substring_regex(cells, "[eE]")).fill_null(False)
    indexes = np.flatnonzero(doubtful)
    cells, values = cells.filter(doubtful), values.filter(doubtful)
    # Most cells are their float's shortest spelling. That proves nothing for an integer, which it pads with zeros.
    differs = pc.or_(pc.not_equal(cells, values.cast(cells.type)), pc.match_substring_regex(cells, r"^-?\d+0$"))
    rounded = np.zeros(len(doubtful), bool)
    for index, cell, value in zip(
        indexes[np.asarray(differs)], cells.filter(differs).to_pylist(), values.filter(differs).to_pylist(), strict=True
    ):
        typed = decimal.Decimal(re.sub(r"(\.\d*?)0+$", r"\1", cell) if "e" not in cell.lower() else cell)
        if typed.is_finite() and typed != decimal.Decimal(f"{value:.{len(typed.as_tuple().digits) - 1}e}"):
            rounded[index] = True
            break
    return rounded


def decimal_text(values: pa.Array) -> pa.Array:
    """Decimals with all their digits, as CSV has them. Arrow gives the small ones an exponent."""
    text = values.cast(pa.large_string())
    odd = pc.match_substring(text, "E").fill_null(False)
    spelled = [f"{number:f}" for number in values.filter(odd).to_pylist()]
    return pc.replace_with_mask(text, odd, pa.array(spelled, text.type)) if spelled else text


def lost_in_float32(values: pa.Array) -> np.ndarray:
    """Where the nearest float32 is neither the float64 itself, nor prints as it does."""
    narrow = values.cast(pa.float32(), safe=False)
    printed = narrow.cast(pa.string()).cast(pa.float64())
    lost = pc.and_(pc.not_equal(printed, values), pc.not_equal(narrow.cast(pa.float64()), values))
    return np.asarray(pc.and_not(lost, pc.is_nan(values)).fill_null(False))
