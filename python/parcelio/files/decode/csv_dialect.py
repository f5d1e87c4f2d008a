"""Tells where the cells and rows of CSV text end."""

import csv
import dataclasses
import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parcelio.arrow.cells import CellError
from parcelio.arrow.lists import first_true
from parcelio.files.decode import text

_QUOTE = ord('"')


class Row(NamedTuple):
    """One row of CSV text, with where it stands."""

    number: int  # From 1, empty rows included, as a spreadsheet counts.
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a CSV file sets its cells apart."""

    delimiter: str
    quotes: bool = True
    padded: bool = False  # A space follows each delimiter, and is no part of the cell.
    escape: str | None = None  # Before a quote, a delimiter, a line break or itself. Anywhere else it is text.

    def rows(self, content: str) -> Iterator[Row]:
        """Rows of any width with their line numbers, to find the header and to place errors. No data is read so."""
        csv.field_size_limit(max(csv.field_size_limit(), text.MAX_ROW_BYTES_WITHOUT_LIMIT))
        if self.escape:
            content = self._with_lone_escapes_doubled(content.encode()).decode()
        reader = csv.reader(
            io.StringIO(content, newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            escapechar=self.escape,
        )
        line = 1
        for number, cells in enumerate(reader, 1):
            yield Row(number, line, reader.line_num, cells)
            line = reader.line_num + 1

    def for_arrow(self, data: bytes) -> bytes:
        """`data` without what Arrow's parser has no option for: padding, and escapes that are ordinary text."""
        if self.padded:
            masked = self._masked(data)
            spaces = np.flatnonzero(self._padding(masked))
            outside = spaces[np.searchsorted(self._quoting_marks(masked), spaces) % 2 == 0]
            data = np.delete(np.frombuffer(data, np.uint8), outside).tobytes()
        return self._with_lone_escapes_doubled(data) if self.escape else data

    def after_last_row(self, data: bytes) -> int:
        data = self._masked(data)
        quotes = self._quoting_marks(data)
        end = text.after_last_line(data)
        while (before := int(np.searchsorted(quotes, end))) % 2:
            end = text.after_last_line(data, int(quotes[before - 1]))
        return end

    def count_rows(self, data: bytes) -> int:
        data = self._masked(data)
        return int(np.count_nonzero(~quoted_line_ends(data, self._quoting_marks(data))))

    def check_quotes(self, data: bytes) -> np.ndarray:
        """Where quotes open and close. Raises a CellError at the byte of a quote that would swallow cells or rows."""
        data = self._masked(data)
        quotes = self._quoting_marks(data)
        if not len(quotes):
            return quotes
        # At the very end, a quote stands for what follows it.
        following = np.frombuffer(data, np.uint8).take(quotes[1::2] + 1, mode="clip")
        if (index := first_true(~_among(following, self._borders))) is not None:
            raise CellError(int(quotes[2 * index]), f"a quoted cell goes on after its closing quote; {_advice(data)}")
        if len(quotes) % 2:
            raise CellError(int(quotes[-1]), f"a quote is never closed; {_advice(data)}")
        return quotes

    def fits_without_quotes(self, data: bytes, width: int) -> bool:
        """Whether every line has `width` cells if quotes are ordinary text."""
        delimiter = self.delimiter.encode()
        return all(line.count(delimiter) == width - 1 for line in io.BytesIO(data) if line.strip())

    @property
    def _borders(self) -> list[int]:
        """What may stand outside a quote. Another quote is the other half of an escaped one."""
        return [ord(self.delimiter), ord("\n"), ord("\r"), _QUOTE]

    @property
    def _escaped(self) -> bytes:
        escape, delimiter = re.escape(self.escape or ""), re.escape(self.delimiter)
        return f'{escape}[{escape}{delimiter}"\r\n]'.encode()

    def _masked(self, data: bytes) -> bytes:
        """`data` with ordinary text in the place of each escape and what it escapes."""
        return re.sub(self._escaped, b"\0\0", data) if self.escape else data

    def _with_lone_escapes_doubled(self, data: bytes) -> bytes:
        return re.sub(b"(%b)|(%b)" % (self._escaped, re.escape(self.escape or "").encode()), rb"\1\2\2", data)

    def _padding(self, data: bytes) -> np.ndarray:
        """Which bytes are spaces at the start of a cell, were there no quotes."""
        array = np.frombuffer(b"\n" + data, np.uint8)
        is_space = array == ord(" ")
        before = np.maximum.accumulate(np.where(is_space, np.int32(0), np.arange(len(array), dtype=np.int32)))
        return (is_space & _among(array, self._borders[:3])[before])[1:]

    def _quoting_marks(self, data: bytes) -> np.ndarray:
        """The positions of the quotes that open and close, in turn. One inside a bare cell, as in 5" disk, is text."""
        if not self.quotes or b'"' not in data:
            return np.zeros(0, np.intp)
        array = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(array == _QUOTE)
        if _among(array.take(quotes[::2] - 1, mode="clip"), self._borders).all():  # As where a program wrote them.
            return quotes
        before = np.frombuffer(b"\n" + data, np.uint8)[quotes]
        doubled = before == _QUOTE
        starts_cell = _among(before, self._borders[:3])
        if self.padded:
            starts_cell |= (before == ord(" ")) & self._padding(data)[quotes - 1]
        if (starts_cell | doubled)[::2].all():
            return quotes
        marks: list[int] = []
        for position, opens in zip(quotes.tolist(), starts_cell.tolist(), strict=True):
            if len(marks) % 2 or opens or (marks and marks[-1] == position - 1):
                marks.append(position)
        return np.array(marks, np.intp)


def quoted_line_ends(data: bytes, quotes: np.ndarray) -> np.ndarray:
    """For each line end, whether it is inside the `quotes`."""
    array = np.frombuffer(data.replace(b"\r\n", b" \n") if b"\r" in data else data, np.uint8)
    line_ends = np.flatnonzero(_among(array, b"\r\n" if b"\r" in data else b"\n"))
    return np.asarray(np.searchsorted(quotes, line_ends) % 2 == 1)


def _among(array: np.ndarray, marks: Sequence[int]) -> np.ndarray:
    """As `np.isin`, which for a few bytes takes many times as long."""
    return functools.reduce(np.logical_or, (array == mark for mark in marks))


def _advice(data: bytes) -> str:
    if b'\\"' in data:
        return "if a backslash escapes quotes, as Spark writes them, pass --escape '\\'"
    return "if quotes are ordinary text in this file, pass --no-quotes"
