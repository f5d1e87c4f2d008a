"""CSV and TSV files. A cell is text unless a feature says otherwise, and null if empty. They are not written."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from parcelio.arrow.cells import CellError, shown
from parcelio.files.columns import Column
from parcelio.files.decode import csv_cells, csv_header, csv_joined, csv_numbers, csv_types, text
from parcelio.files.decode.ahead import map_ahead
from parcelio.files.decode.blocks import BadRows, Block
from parcelio.files.decode.csv_dialect import Row, quoted_line_ends
from parcelio.files.decode.source import Source, Span, match_names
from parcelio.files.decode.text import Chunk, TextFile, count_lines
from parcelio.files.discover.inputs import InputFile
from parcelio.files.errors import SourceError
from parcelio.files.options import NumberStyle, ReadOptions

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_MAYBE_EMPTY_ROW = re.compile(rb"\n[\x00-\x20,]+?(\n|$)|\n\n|\r(?!\n)")
_EMPTY_LINE = re.compile(rb"(\n\r?\n|\r\r)[^\r\n]")  # Before a row.
# Each column of a block has a fixed cost, so a wide file is read in larger chunks.
_COLUMNS_A_CHUNK = 1000
_MAX_CHUNKS_AT_ONCE = 4
_SAMPLE_PARTS = 64  # Into which bad rows may break the sample.


class CsvSource(Source):
    """A CSV file, whose spans are pairs of byte offsets."""

    is_untyped = True
    usual_delimiter = ","

    def __init__(self, file: InputFile, options: ReadOptions, columns: Sequence[Column] | None) -> None:
        super().__init__(file, options, columns)
        self._file = TextFile(file, options)
        try:
            header = csv_header.find_header(self._file, options, self.usual_delimiter, self.wanted)
        except csv.Error as error:
            raise SourceError(f"{self.path} is not CSV: {error}") from None
        if header.doubt:
            self.notes["header"] = header.doubt
        self._dialect, self._start = header.dialect, header.start
        self._header = header.cells if options.repeated_headers != "keep" else ()
        names = self._names = [name or f"column_{number}" for number, name in enumerate(header.names, 1)]
        # A null that is a whole row is an empty line.
        self._keeps_empty = (options.empty_rows or ("keep" if len(names) == 1 else "skip")) == "keep"
        self.unnamed = set(names).difference(header.names)
        self.schema = pa.schema(dict.fromkeys(names, pa.string()))
        positions = match_names(self.path, names if columns is None else self.wanted, names)
        self._positions = {names[position]: position for position in sorted(positions.values())}
        separators = dict(options.list_columns)
        self.separators = {
            names[at]: separators[name] for name, at in match_names(self.path, separators, names).items()
        }
        self._counted = {0: (0, 0)}  # The rows and the lines before some offsets.
        self._styles: dict[str, NumberStyle] = {}  # Of the columns that have marks of their own.
        self._read_sample()

    def spans(self, piece_bytes: int) -> list[Span]:
        return self._file.spans(piece_bytes, self._start, self._dialect.after_last_row)

    def cells(self, block: Block, wanted: str, *, as_list: bool) -> pa.Array:
        name = self.name_of(wanted)
        cells = block.get(name)
        if not as_list or name not in self._positions:
            return cells
        return csv_cells.as_lists(cells, self.separators.get(name, self.options.list_separator))

    def style_of(self, wanted: str) -> NumberStyle:
        return self._styles.get(self.name_of(wanted), self.style)

    def _blocks(self, span: Span) -> Iterator[Block | BadRows]:
        size = text.CHUNK_BYTES * min(len(self._names) // _COLUMNS_A_CHUNK + 1, _MAX_CHUNKS_AT_ONCE)
        chunks = self._file.chunks(span[0] or self._start, span[1], self._dialect.after_last_row, size)
        types = csv_types.number_types(self, self._positions) if len(self._names) > 1 else {}
        for chunk, block in map_ahead(functools.partial(self._block_if_sound, types), chunks, self.threads):
            yield from self._blocks_of(chunk) if block is None else [block]

    def _block_if_sound(self, types: dict[str, pa.DataType], chunk: Chunk) -> tuple[Chunk, Block | None]:
        """Leaves a fault, and the end of the file, to be looked into in their turn."""
        with contextlib.suppress(SourceError):
            if not chunk.ends_file and (block := self._block(chunk, types)).rows:
                return chunk, block
        return chunk, None

    def _blocks_of(self, chunk: Chunk) -> Iterator[Block | BadRows]:
        """A chunk that has a fault is halved until the row stands alone."""
        try:
            block = self._block(chunk)
        except SourceError as error:
            data, after_last_row = chunk.data, self._dialect.after_last_row
            if cut := after_last_row(data[: len(data) // 2]) or after_last_row(data.rstrip()):
                yield from self._blocks_of(Chunk(chunk.offset, data[:cut], False))
                yield from self._blocks_of(Chunk(chunk.offset + cut, data[cut:], chunk.ends_file))
            else:
                yield BadRows(count_lines(data.strip()) + 1, error)
            return
        if chunk.ends_file and self._ends_in_totals(chunk, block):
            block = block.slice(0, block.rows - 1)
        if chunk.ends_file and self._may_end_in_padding(chunk):
            yield from self._blocks_of(Chunk(chunk.offset, chunk.data.rstrip(b"\r\n"), False))
            problem = "ends in an empty line, which in one column may be an empty cell or no row"
            yield BadRows(1, SourceError(f"{self.path} {problem}; pass --empty-rows keep or --empty-rows skip"))
        elif block.rows:
            yield block

    def _may_end_in_padding(self, chunk: Chunk) -> bool:
        """Empty lines at the end of one column are open to doubt, unless it has them between its rows too."""
        if len(self._names) > 1 or self.options.empty_rows or "empty rows" in self.notes:
            return False
        rows = chunk.data.rstrip(b"\r\n")
        return count_lines(chunk.data[len(rows) :]) > bool(rows)

    def _read_sample(self) -> None:
        """Settles each column's decimal mark by its own first cells, and finds what else deserves a note."""
        chunks = self._file.chunks(self._start, None, self._dialect.after_last_row, csv_header.SAMPLE_BYTES)
        block = None
        with contextlib.suppress(SourceError, StopIteration):  # A faulty row is reported when its turn comes.
            if not self._is_plain(chunk := next(chunks)):
                parts = itertools.islice(self._blocks_of(chunk._replace(ends_file=False)), _SAMPLE_PARTS)
                block = max(
                    (part for part in parts if isinstance(part, Block)), key=lambda part: part.rows, default=None
                )
        if block and not self.options.list_separator:
            self._note_unsplit_lists(block)
        if block:
            self._styles = csv_numbers.styles_of(self, block, self._dialect.delimiter)

    def _is_plain(self, chunk: Chunk) -> bool:
        """Whether no cell can hold a comma and no row is empty, so that parsing would show nothing of note."""
        is_bare = self._dialect.delimiter == "," and not self.options.escape and b'"' not in chunk.data
        return is_bare and chunk.data.isascii() and not _MAYBE_EMPTY_ROW.search(b"\n" + chunk.data)

    def _note_unsplit_lists(self, block: Block) -> None:
        for name in (self.name_of(column.source) for column in self.columns or () if not column.is_scalar):
            is_open = name in block.columns and name not in self.separators
            if is_open and (cell := csv_cells.first_bare_list(block.columns[name])):
                self.notes[f"lists {name}"] = (
                    f"{self.path}: in column {shown(name)}, {shown(cell)} is read as one item. If it is a list, pass "
                    f"--list-separator {name + '=,'!r}"
                )

    def _block(self, chunk: Chunk, types: dict[str, pa.DataType] | None = None) -> Block:
        """The wanted columns, without the empty rows. Those in `types` may be numbers already."""
        if not chunk.data.isascii():
            self._file.decode(chunk.data, chunk.offset)
        try:
            quotes = self._dialect.check_quotes(chunk.data)
        except CellError as error:
            above = chunk.data[: error.index]
            where = self._place(chunk.offset, self._dialect.count_rows(above) + 1, count_lines(above) + 1)
            raise SourceError(f"{where}: {error.problem}") from None
        if len(quotes) and not self.options.escape:
            self._note_quotes(chunk.data, quotes)
        headers, table = None, self._with_numbers(chunk, types) if types else None
        if table is None:
            table = self._parse(chunk, list(self._positions.values()) or [0])
            headers = self._repeated_headers(chunk, table)
        skipped = self._empty_rows(chunk, table)
        skipped = skipped if headers is None else pc.or_(skipped, headers)
        table = table.filter(pc.invert(skipped)) if skipped.true_count else table
        nulls = pa.array(self.options.nulls, pa.string())
        columns = {}
        for name, column in zip(self._positions, table.columns, strict=False):
            cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            columns[name] = pc.if_else(pc.is_in(cells, nulls), None, cells) if len(nulls) else cells
        place = functools.partial(self._place_of_kept_row, chunk.offset, chunk.offset + len(chunk.data))
        return Block(self.path, table.num_rows, columns, place)

    def _with_numbers(self, chunk: Chunk, types: dict[str, pa.DataType]) -> pa.Table | None:
        """None if the chunk has to be parsed as text. If one cell is the cause, `types` is emptied for later chunks."""
        if not (chosen := csv_types.types_for(chunk.data, dict(types), self._header)):
            return None
        with contextlib.suppress(pa.ArrowInvalid):
            table = self._table(chunk, {at: chosen.get(name, pa.string()) for name, at in self._positions.items()})
            if not csv_types.has_infinity(table):
                return table
        types.clear()
        return None

    def _parse(self, chunk: Chunk, positions: Sequence[int]) -> pa.Table:
        try:
            return self._table(chunk, dict.fromkeys(positions, pa.string()))
        except pa.ArrowInvalid as error:
            for _ in self._kept_rows(chunk.offset, chunk.data):
                pass
            raise SourceError(f"{self._place(chunk.offset, 1, 1)} or later: {error}") from None

    def _table(self, chunk: Chunk, types: Mapping[int, pa.DataType]) -> pa.Table:
        included, dialect, width = {str(at): type_ for at, type_ in types.items()}, self._dialect, len(self._names)
        data = dialect.for_arrow(chunk.data) or b"\n"
        blank = f'{dialect.delimiter} \t"'
        return pyarrow.csv.read_csv(
            pa.BufferReader(b"\n" + data if data.startswith(b"\xef\xbb\xbf") else data),  # Here a mark is text.
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), block_size=len(data) + 2, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quotes and '"',
                escape_char=dialect.escape or False,
                newlines_in_values=True,
                ignore_empty_lines=not (width == 1 and self._keeps_empty and chunk.data),
                invalid_row_handler=lambda row: "error" if row.text.strip(blank).strip() else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(included),
                column_types=included,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _repeated_headers(self, chunk: Chunk, table: pa.Table) -> pa.BooleanArray | None:
        """The rows that have the header's names, as where files were joined with `cat`, if there are any."""
        if not any(self._header) or len(self._header) != len(self._names):
            return None
        found = csv_joined.rows_of_names(table, self._header)
        if found.true_count and table.num_columns < len(self._names):
            table = self._parse(chunk, range(len(self._names)))
            found = csv_joined.rows_of_names(table, self._header)
        return csv_joined.repeated_headers(self, table, found, self._header) if found.true_count else None

    def _empty_rows(self, chunk: Chunk, table: pa.Table) -> pa.BooleanArray:
        """The rows to skip for being empty."""
        if self._keeps_empty:
            if not self.options.empty_rows and table.column(0).null_count and _EMPTY_LINE.search(b"\n" + chunk.data):
                self._note_empty_rows("empty lines are read as empty cells")
            return pa.repeat(False, table.num_rows)
        if len(self._names) == 1:  # There, "" is an empty cell and a line of spaces is none.
            return pc.utf8_is_space(table.column(0)).fill_null(False).combine_chunks()
        blank = _blank_rows(table)
        if blank.true_count and table.num_columns < len(self._names):
            blank = _blank_rows(self._parse(chunk, range(len(self._names))))
        if blank.true_count and not self.options.empty_rows:
            self._note_empty_rows("rows in which every cell is empty are skipped")
        return blank

    def _note_empty_rows(self, what: str) -> None:
        self.notes["empty rows"] = f"{self.path}: {what}. Pass --empty-rows keep if they are data, or --empty-rows skip"

    def _note_quotes(self, data: bytes, quotes: np.ndarray) -> None:
        """Many TSV files have no quoting. In any file, two stray quotes would join the rows between them."""
        dialect = self._dialect
        if "quotes" in self.notes or not (dialect.delimiter == "\t" or quoted_line_ends(data, quotes).any()):
            return
        if dialect.fits_without_quotes(data, len(self._names)):
            self.notes["quotes"] = (
                f"{self.path}: quotes are taken to enclose cells, which may span lines, but every line also fits as a "
                "row in which they are text. If so, pass --no-quotes; if not, --escape '\"' says that they enclose"
            )

    def _kept_rows(self, offset: int, data: bytes) -> Iterator[Row]:
        """The rows that `_block` gives. Raises at the first that has another number of cells."""
        width, keeps_empty = len(self._names), self._keeps_empty
        for row in self._dialect.rows(data.decode()):
            if not "".join(row.cells).strip():
                if (keeps_empty and width in (1, len(row.cells))) or (width == 1 and row.cells == [""]):
                    yield row
            elif len(row.cells) == width:
                if csv_joined.as_names(row.cells) != self._header:
                    yield row
            else:
                line = self._dialect.delimiter.join(row.cells)
                hint = (
                    ". If a backslash escapes, pass --escape '\\'" if "\\" in line and not self.options.escape else ""
                )
                raise SourceError(
                    f"{self._place(offset, row.number, row.line)}: expected {width} cells split by "
                    f"{self._dialect.delimiter!r}, found {len(row.cells)}: {shown(line)}{hint}"
                )

    def _ends_in_totals(self, chunk: Chunk, block: Block) -> bool:
        """Whether to drop the last row. A spreadsheet's row of sums would pass for data, so the user has to say."""
        if self.options.totals == "keep" or block.rows == 0 or len(self._names) == 1:
            return False
        filled = chunk.data.rstrip(f'\r\n\t "{self._dialect.delimiter}'.encode())
        start = self._dialect.after_last_row(filled)
        if not _TOTAL.search(chunk.data[start : start + len(self._names) + 100].decode(errors="ignore")):
            return False
        rows = list(self._kept_rows(chunk.offset + start, chunk.data[start:]))
        label, *others = [cell for cell in rows[-1].cells if cell.strip()] or [""]
        if not _TOTAL.fullmatch(label) or not others or any(char.isalpha() for cell in others for char in cell):
            return False
        if self.options.totals is None:
            raise SourceError(
                f"{block.place(block.rows - 1)}: the last row starts with {shown(label)}, so it may hold "
                "totals rather than data; pass --totals skip or --totals keep"
            )
        return True

    def _place_of_kept_row(self, start: int, stop: int, index: int) -> str:
        return self._place(start, *_numbers_of_kept_rows(self, start, stop)[index].tolist())

    def _place(self, offset: int, row: int, line: int) -> str:
        """Names a row and a line that count from `offset`, by reading what is before it again."""
        known = max(known for known in list(self._counted) if known <= offset)
        rows, lines = self._counted[known]
        for earlier in self._file.chunks(known, offset, self._dialect.after_last_row) if known < offset else ():
            rows += self._dialect.count_rows(earlier.data)
            lines += count_lines(earlier.data)
        self._counted[offset] = (rows, lines)
        row, line = rows + row, lines + line
        return f"{self.path}, row {row}" + (f" (line {line})" if line != row else "")

    def numbers_of_rows(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The row and the line, counted from `start`, of each row that is kept between two offsets."""
        data = b"".join(chunk.data for chunk in self._file.chunks(start, stop, len))
        return ((row.number, row.line) for row in self._kept_rows(start, data))


class TsvSource(CsvSource):
    """A CSV file in which a tab is the first delimiter to try."""

    usual_delimiter = "\t"


@functools.lru_cache(maxsize=1)  # Thousands of columns may each have a note on a row of one block.
def _numbers_of_kept_rows(source: CsvSource, start: int, stop: int) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(source.numbers_of_rows(start, stop)), np.int32).reshape(-1, 2)


def _blank_rows(table: pa.Table) -> pa.BooleanArray:
    blank = pa.repeat(True, table.num_rows)
    for column in table.itercolumns():
        is_blank = pc.utf8_is_space(column).fill_null(True) if column.type == pa.string() else column.is_null()
        blank = pc.and_(blank, is_blank.combine_chunks())
        if not blank.true_count:
            break
    return blank
