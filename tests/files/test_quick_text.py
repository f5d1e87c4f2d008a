"""Chunks of text that other threads or Arrow's JSON parser take give the rows and the errors of the plain way."""

import gzip
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from parcelio.arrow.cells import filled
from parcelio.errors import DataLossError
from parcelio.files import ReadOptions, find_files
from parcelio.files.columns import Column
from parcelio.files.decode import csv_types, json_tables, jsonl, text
from parcelio.files.decode.ahead import map_ahead
from parcelio.files.decode.blocks import BadRows
from parcelio.files.decode.csv import CsvSource
from parcelio.files.errors import SourceError
from parcelio.files.infer.inference import infer
from parcelio.files.plan import reader, survey

COLUMNS = [
    Column("id", "id", "int64"),
    Column("x", "x", "float32", default=(0.0,)),
    Column("y", "y", "float64", default=(0.0,)),
    Column("s", "s", "string", default=(b"",)),
    Column("b", "b", "bool", default=(False,)),
    Column("l", "l", "float32", depth=1),
]
ODD_VALUES = [
    *("NaN", "Inf", "-Infinity", "-NaN", "1e39", "1e400", "1e-60", "9007199254740993", "1" * 30, "16777217", "1.0"),
    *("01", "1.", "+1", "1.00000005960464477539062500001", "true", "null", '"7"', '""', '"2026-01-01"', "[]", "[1]"),
    *(
        "[null]",
        "[[1]]",
        "[1,]",
        "{}",
        '{"a": 1}',
        r'"\ud800"',
        r'"\udc00"',
        r'"\u0000"',
        '"\t"',
        '"\udcff"',
        "[" * 5000,
    ),
]
ODD_LINES = [
    *(f'{{"id": 1, "{key}": {value}}}' for key in ("x", "y", "s", "b", "l", "other") for value in ODD_VALUES),
    *(f'{{"id": {value}}}' for value in ODD_VALUES),
    *('{"id": 1} {"id": 2}', '{"id":\n1}', '{"id": 1}{"id": 2,\n"x": 1}', "", " ", "null", "{}", '{"id": 1},'),
    *('{"id": 1, "id": 2}', '{"id": 1, "other": null, "other": 1}', '{"id": 1, "new": 1}', '{"id":\r1}'),
]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(jsonl, "CHUNK_BYTES", 600)
    monkeypatch.setattr(text, "CHUNK_BYTES", 600)


def blocks_of(path, columns, threads=1):
    (piece,) = survey.split(find_files(path), columns, ReadOptions(), piece_bytes=None)
    piece.source.threads = threads
    return rows_and_faults(piece)


def rows_and_faults(piece):
    for each in reader.batches_and_bad_rows(piece):
        yield (each.rows, str(each.error)) if isinstance(each, BadRows) else _rows_of(each)


def _rows_of(batch):
    def cell(value):
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return repr(value.encode() if isinstance(value, str) else value)

    return [list(map(cell, column.to_pylist())) for column in batch.columns]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_arrow_takes_only_json_that_python_reads_alike(end, tmp_path, monkeypatch):
    rng, lines = random.Random(0), []
    for odd in ODD_LINES if end == "\n" else ODD_LINES[-12:]:
        for number in range(20):
            row = {"id": number, "x": rng.random(), "y": 0.1, "s": "é", "b": True, "l": [0.1, 2], "other": 0.5}
            lines.append(json.dumps(row, ensure_ascii=number % 2 == 0))
        lines.append(odd)
    path = tmp_path / "a.jsonl"
    path.write_bytes(end.join(lines).encode(errors="surrogateescape"))
    taken, parse = [], json_tables.TableParser.parse
    monkeypatch.setattr(json_tables.TableParser, "parse", lambda *given: taken.append(parse(*given)) or taken[-1])
    found = list(blocks_of(path, COLUMNS))
    assert sum(map(bool, taken)) > len(lines) // 20 and not all(taken)
    monkeypatch.setattr(jsonl, "parser_like", lambda *_: None)
    assert found == list(blocks_of(path, COLUMNS))


@pytest.mark.parametrize("columns", [None, ["x", "l"]])
def test_types_are_inferred_alike_whichever_parser_takes_a_chunk(columns, tmp_path, monkeypatch):
    def inferred():
        try:
            return infer(path, columns=columns, finds_traits=True)
        except SourceError as error:
            return str(error)

    usual = [json.dumps({"id": 1, "x": 0.1, "y": None, "s": "7", "b": True, "l": [0.5, 2], "other": []})] * 12
    path, taken, parse = tmp_path / "a.jsonl", [], json_tables.TableParser.parse
    monkeypatch.setattr(json_tables.TableParser, "parse", lambda *given: taken.append(parse(*given)) or taken[-1])
    for odd in ODD_LINES[:: 8 if columns else 1]:
        path.write_bytes("\n".join([*usual, odd, *usual]).encode(errors="surrogateescape"))
        found = inferred()
        with monkeypatch.context() as patch:
            patch.setattr(jsonl, "parser_like", lambda *_: None)
            assert found == inferred(), odd
    assert sum(map(bool, taken)) > len(taken) // 5 and not all(taken)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz"])
def test_threads_keep_rows_and_faults_in_their_places(name, tmp_path):
    rng = random.Random(0)
    form, bad = ('{{"id": {}, "x": {}}}', '{"id": "?"}') if "json" in name else ("{},{}", "1,2,3")
    lines = ["id,x"] * ("csv" in name) + [bad if i % 1500 == 700 else form.format(i, rng.random()) for i in range(9000)]
    (tmp_path / name).write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    whole = list(blocks_of(tmp_path / name, COLUMNS[:2]))
    assert sum(isinstance(each, tuple) for each in whole) == 6
    assert list(blocks_of(tmp_path / name, COLUMNS[:2], 3)) == whole


def test_an_error_of_the_parts_comes_after_the_results_before_it():
    def parts():
        yield from range(9)
        raise DataLossError("cut")

    found = []
    with pytest.raises(DataLossError, match="cut"):
        found.extend(map_ahead(str, parts(), 3))
    assert found == list("012345678")


ODD_CELLS = [
    *("nan", "NaN", "inf", "-Infinity", "1e39", "1e400", "1e-60", "0x1F", "0XFFFFFFFFFFFFFFFF", "+1", " 2 ", "\t", " "),
    *("", '""', '"3"', "1.0", "1e3", "1.5", "true", "1_0", "-0", "-1", "9" * 19, "256", "\u22124", '"1,234"', "NA"),
]


@pytest.mark.parametrize("names", ["i,u,f,d,s", "i,u,f,d,"])
@pytest.mark.parametrize("options", [{}, {"empty_rows": "keep"}, {"nulls": ("7",)}])
def test_csv_that_is_parsed_straight_to_numbers_reads_as_its_text_does(names, options, tmp_path, monkeypatch):
    dtypes = {"i": "int64", "u": "uint8", "f": "float32", "d": "float64"}
    columns = [Column(name, name, dtype, default=None if name == "i" else (9,)) for name, dtype in dtypes.items()]
    odd = [",".join([*"1" * at, cell, *"1" * (4 - at)]) for cell in ODD_CELLS for at in range(4)]
    odd += [",,,,", ",,,,a", "", "1,2", names]
    rows = [f"{number},{number},{number / 7},,a" for number in range(4)]
    (tmp_path / "a.csv").write_text("\n".join([names, *(line for each in odd for line in (*rows, each)), *rows]))
    monkeypatch.setattr(text, "CHUNK_BYTES", 80)
    (piece,) = survey.split(find_files(tmp_path), columns, ReadOptions(header_row=1, **options), piece_bytes=None)
    taken, with_numbers = [], CsvSource._with_numbers

    def undeterred(source, chunk, types):
        taken.append(with_numbers(source, chunk, dict(types)))
        return taken[-1]

    monkeypatch.setattr(CsvSource, "_with_numbers", undeterred)
    found = list(rows_and_faults(piece))
    assert "nulls" in options or 50 < sum(table is not None for table in taken) < len(taken)
    monkeypatch.setattr(csv_types, "number_types", lambda *_: {})
    assert found == list(rows_and_faults(piece))


@pytest.mark.parametrize("late", ['{"id": 1, "x": 0.5}', '{"id": 1, "new": 1}', '{"id": "?"}', '{"id": 1'])
def test_the_first_rows_of_a_piece_give_its_first_chunk_to_arrow(late, tmp_path, monkeypatch):
    path, parsed, parse = tmp_path / "a.jsonl", [], jsonl._parse_line
    path.write_text("\n".join(['{"id": 1, "x": 0.25}'] * 20 + [late]))
    (piece,) = survey.split(find_files(path), COLUMNS[:2], ReadOptions(), piece_bytes=None)
    expected = list(rows_and_faults(piece))
    monkeypatch.setattr(jsonl, "_SAMPLE_BYTES", 50)
    monkeypatch.setattr(jsonl, "_parse_line", lambda line: parsed.append(line) or parse(line))
    assert list(rows_and_faults(piece)) == expected
    assert len(parsed) == (2 if "0.5" in late else 23)


@pytest.mark.parametrize("default", [0, 7, None])
@pytest.mark.parametrize("type_", ["int8", "uint16", "int64", "float16", "float32", "float64"])
def test_gaps_are_filled_as_arrow_fills_them(type_, default):
    random_ = np.random.default_rng(0)
    values = pa.array(random_.integers(100, size=99).astype(type_), mask=random_.random(99) < 0.3)[11:90]
    assert filled(values, default).to_pylist() == [default if each is None else each for each in values.to_pylist()]
