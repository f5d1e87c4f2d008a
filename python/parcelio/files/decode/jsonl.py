"""JSON Lines, which has one object on each line, and a JSON document that is one array of objects."""

import codecs
import functools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from parcelio.arrow import lists
from parcelio.arrow.cells import shown
from parcelio.files.columns import Column
from parcelio.files.decode.ahead import map_ahead
from parcelio.files.decode.blocks import BadRows, Block
from parcelio.files.decode.json_arrays import DECODER, ArrayMaker, MisfitError, TooSparseError
from parcelio.files.decode.json_tables import TableParser, parser_like
from parcelio.files.decode.source import WHOLE, Source, Span, refuse_similar
from parcelio.files.decode.text import Chunk, TextFile
from parcelio.files.discover.inputs import InputFile
from parcelio.files.errors import SourceError
from parcelio.files.options import ReadOptions

# Python's objects take many times the memory of the text, and of Arrow's arrays.
CHUNK_BYTES = 1 << 20
MAX_ROW_VALUES = 2_000_000
_SAMPLE_BYTES = 32 << 10
_SPACE = re.compile(r"[ \t\r\n]*")

Place = Callable[[int], str]


class JsonSource(Source):
    """A JSON file, whose spans are pairs of byte offsets."""

    def __init__(self, file: InputFile, options: ReadOptions, columns: Sequence[Column] | None) -> None:
        super().__init__(file, options, columns)
        self._file = TextFile(file, options)

    def spans(self, piece_bytes: int) -> list[Span]:
        return [WHOLE] if self.size <= piece_bytes or self._is_array() else self._file.spans(piece_bytes)

    def _blocks(self, span: Span) -> Iterator[Block | BadRows]:
        maker = ArrayMaker(self.wanted, self.columns, self.maps)
        for each in self._array_rows() if span == WHOLE and self._is_array() else self._line_rows(span):
            yield from [each] if isinstance(each, Block | BadRows) else self._blocks_of(maker, *each)

    def _blocks_of(self, maker: ArrayMaker, rows: list[dict[str, Any]], place: Place) -> Iterator[Block | BadRows]:
        start, count = 0, len(rows)
        while start < len(rows):
            part, bad = rows[start : start + count], None
            try:
                columns = maker.columns(part)
            except MisfitError as error:
                if isinstance(error, TooSparseError) and len(part) > 1:
                    count = len(part) * 2 // 3
                    continue
                index, problem = _first_misfit(maker, part, error)
                part, bad = part[:index], BadRows(1, SourceError(f"{place(start + index)}: {problem}"))
                columns, count = maker.columns(part), min(count, 2 * index + 16)  # More may follow.
            refuse_similar(self.path, self.wanted, maker.keys_met)
            for name in maker.texts_made:
                self.notes[f"object {name}"] = f"the objects in column {shown(name)} are read as JSON text"
            if part:
                yield Block(self.path, len(part), columns, functools.partial(_shifted, place, start))
            if bad:
                yield bad
            start += len(part) + bool(bad)

    def _is_array(self) -> bool:
        starts = (chunk.data.lstrip() for chunk in self._file.chunks(after_last_row=len, size=4096))
        return next(filter(None, starts), b"").startswith(b"[")

    def _line_rows(self, span: Span) -> Iterator[tuple[list[dict[str, Any]], Place] | Block | BadRows]:
        parser: TableParser | None = None
        start = span[0] or 0

        def parsed(chunk: Chunk) -> tuple[Chunk, tuple[int, dict[str, Any]] | None]:
            nonlocal parser
            if chunk.offset <= start + len(codecs.BOM_UTF8):
                parser = self._parser_by_first_rows(chunk.data)
            return chunk, parser.parse(chunk.data) if parser else None

        chunks = self._file.chunks(start, span[1], size=CHUNK_BYTES)
        for chunk, table in map_ahead(parsed, chunks, self.threads):
            place = functools.partial(self._place_of_line, chunk.offset, chunk.offset + len(chunk.data))
            if table:
                yield Block(self.path, *table, place)
                continue
            lines = list(filter(None, map(bytes.strip, chunk.data.splitlines())))
            first, rows = 0, []
            for line in lines:
                try:
                    rows.append(_parse_line(line.decode()))
                except (MisfitError, UnicodeDecodeError) as error:
                    yield rows, functools.partial(_shifted, place, first)
                    first, rows = first + len(rows) + 1, []
                    if isinstance(error, UnicodeDecodeError):
                        yield BadRows(
                            1, self._file.wrong_encoding(place(first - 1).replace(", row ", ", line "), error)
                        )
                    else:
                        yield BadRows(1, SourceError(f"{place(first - 1)}: {error}"))
            is_whole = chunk.ends_file and chunk.offset <= len(codecs.BOM_UTF8) and len(lines) == len(rows) == 1
            if is_whole and not self.options.format and _is_data_frame(rows[0], chunk.data.endswith(b"\n")):
                raise SourceError(
                    f"{self.path} is one object that looks like a whole table, as pandas' to_json writes it. Write it "
                    "with orient='records'; or, if it is one row, pass --format jsonl"
                )
            yield rows, functools.partial(_shifted, place, first)
            parser = None if chunk.ends_file else parser_like(rows, self)

    def _parser_by_first_rows(self, data: bytes) -> TableParser | None:
        """Spares a piece's first chunk Python's parser, unless it is small, or its later rows are unlike the first."""
        *lines, _ = data[:_SAMPLE_BYTES].split(b"\n") if len(data) > 4 * _SAMPLE_BYTES else [b""]
        try:
            return parser_like([_parse_line(line.decode()) for line in map(bytes.strip, lines) if line], self)
        except (MisfitError, UnicodeDecodeError):
            return None

    def _place_of_line(self, start: int, stop: int, index: int) -> str:
        return f"{self.path}, row {self._file.line_at(start) + _filled_lines(self._file, start, stop)[index]}"

    def _array_rows(self) -> Iterator[tuple[list[dict[str, Any]], Place]]:
        document = _Document(self._file.chunks(after_last_row=_after_last_character, size=CHUNK_BYTES), self._file)
        done, size = 0, 0
        rows: list[dict[str, Any]] = []
        try:
            for row, length in document.items():
                rows.append(row)
                size += length
                if size >= CHUNK_BYTES:
                    yield rows, functools.partial(self._place_of_item, done)
                    done, size, rows = done + len(rows), 0, []
        except MisfitError as error:
            raise SourceError(f"{self._place_of_item(done, len(rows))}: {error}") from None
        if document.next_mark():
            raise SourceError(
                f"{self.path}, row 1: this is an array, but more follows it. JSON Lines has one object on each line"
            )
        yield rows, functools.partial(self._place_of_item, done)

    def _place_of_item(self, first: int, index: int) -> str:
        return f"{self.path}, row {first + index + 1}"


class _Document:
    """Parses the items of an array one by one, and holds little more of its text than one item."""

    def __init__(self, chunks: Iterator[Chunk], file: TextFile) -> None:
        self._file = file
        self._parts = (file.decode(chunk.data, chunk.offset) for chunk in chunks)
        self._text = ""
        self._position = 0

    def items(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each object, with the length of its text."""
        mark = self.next_mark()
        self._position += 1
        if self.next_mark() == "]":
            self._position += 1
            return
        while mark != "]":
            self.next_mark()
            yield self._item()
            mark = self.next_mark()
            if mark not in (",", "]"):
                raise MisfitError(
                    f"expected ',' or ']' before it, found {shown(mark) if mark else 'the end of the file'}"
                )
            self._position += 1

    def next_mark(self) -> str:
        """Moves to the next character that is no space, and gives it. At the end it is empty."""
        while True:
            space = _SPACE.match(self._text, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._text) or not self._extend():
                return self._text[self._position : self._position + 1]

    def _item(self) -> tuple[dict[str, Any], int]:
        while True:
            start = self._position
            if len(self._text) - start > 2 * MAX_ROW_VALUES:
                _check_size(self._text[start:])
            try:
                row, self._position = _parse(self._text, start)
                return row, self._position - start
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and len(self._text) - start > self._file.max_row_bytes:
                    raise MisfitError(self._file.too_long) from None
                if not (is_cut and self._extend()):
                    raise MisfitError(_not_json(error, start)) from None

    def _extend(self) -> bool:
        """Reads on, by half as much again as is held, so that a long item is parsed only a few times."""
        parts = [self._text[self._position :]]
        while len(parts) == 1 or sum(map(len, parts)) < len(parts[0]) * 3 // 2:
            if (part := next(self._parts, None)) is None:
                break
            parts.append(part)
        if len(parts) > 1:
            self._text, self._position = "".join(parts), 0
        return len(parts) > 1


@functools.lru_cache(maxsize=1)  # Each bad row of a chunk asks.
def _filled_lines(file: TextFile, start: int, stop: int) -> list[int]:
    lines = b"".join(chunk.data for chunk in file.chunks(start, stop, len)).splitlines()
    return [number for number, line in enumerate(lines) if line.strip()]


def _is_data_frame(row: dict[str, Any], ends_line: bool) -> bool:
    """Whether the only object of a file has one of the layouts of pandas, which ends none of them with a line break."""
    if row.keys() in ({"columns", "index", "data"}, {"columns", "data"}, {"schema", "data"}):
        return isinstance(row["data"], list)
    first = next(iter(row.values()), None)
    if not isinstance(first, dict) or not all(
        isinstance(one, dict) and one.keys() == first.keys() for one in row.values()
    ):
        return False
    is_numbered = any(keys and all(map(str.isdigit, keys)) for keys in (row, first))
    return is_numbered or (not ends_line and len(row) > 1)


def _after_last_character(data: bytes) -> int:
    tail = data[-4:]
    return len(data) - len(tail) + len(tail.rstrip(bytes(range(0x80, 0xC0))).rstrip(bytes(range(0xC0, 0x100))))


def _shifted(place: Place, start: int, index: int) -> str:
    return place(start + index)


def _first_misfit(maker: ArrayMaker, rows: list[dict[str, Any]], error: MisfitError) -> tuple[int, MisfitError]:
    """The first row that does not go with those before it."""
    low, high = 0, len(rows)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            maker.columns(rows[:middle])
            low = middle
        except MisfitError as earlier:
            high, error = middle, earlier
    return low, error


def _parse_line(line: str) -> dict[str, Any]:
    if line[0] == "[" or line == "{":
        raise MisfitError(
            "JSON Lines has one whole object on each line, but this is an array or an indented object. "
            "`jq -c .` puts objects on lines, and `jq -c '.data[]'` those of an array inside one"
        )
    if len(line) > 2 * MAX_ROW_VALUES:
        _check_size(line)
    try:
        row, end = _parse(line, 0)
        if end < len(line):
            raise json.JSONDecodeError("Extra data", line, len(line) - len(line[end:].lstrip()))
    except json.JSONDecodeError as error:
        raise MisfitError(_not_json(error, 0)) from None
    return row


def _parse(content: str, start: int) -> tuple[dict[str, Any], int]:
    try:
        row, end = DECODER.raw_decode(content, start)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise MisfitError(f"the object nests more than {lists.MAX_DEPTH} levels deep") from None
    except ValueError:
        raise MisfitError("an integer has thousands of digits; put it in quotes") from None
    if not isinstance(row, dict):
        raise MisfitError(f"expected an object, found {shown(content[start:end])}")
    return row, end


def _not_json(error: json.JSONDecodeError, start: int) -> str:
    return f"not JSON at character {error.pos - start + 1} ({error.msg}): {shown(error.doc[start : start + 100])}"


def _check_size(content: str) -> None:
    """Refuses a row whose values would fill the memory as Python's objects."""
    if content.count(",") + content.count("[") + content.count("{") <= MAX_ROW_VALUES:
        return
    bare = content.replace("\\\\", "").replace('\\"', "")
    outside = "" if bare.count('"') > 4 * MAX_ROW_VALUES else re.sub(r'"[^"]*("|$)', "", bare)
    if not outside or outside.count(",") + outside.count("[") + outside.count("{") > MAX_ROW_VALUES:
        raise MisfitError(f"the row has more than {MAX_ROW_VALUES:,} values")
