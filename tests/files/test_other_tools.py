"""Sound files of other tools are read, or refused by name; and a file is read as it was listed."""

import json
import os
import sys
import uuid
import zlib

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import parcelio
from parcelio import examples
from parcelio.errors import FailedPreconditionError
from parcelio.files import ReadOptions, SourceError, find_files
from parcelio.files.columns import Column
from parcelio.files.convert.conversion import convert
from parcelio.files.decode import jsonl, text
from parcelio.files.plan import reader, survey
from parcelio.files.plan.workers import Threads

ID = uuid.UUID("12345678-90ab-cdef-1234-567890abcdef")


def write(path, table):
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=100)
    elif path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    elif path.suffix == ".tfrecord":
        lists = {name: pa.array([[cell] for cell in cells]) for name, cells in table.to_pydict().items()}
        path.write_bytes(examples.frame(examples.encode(lists, len(table))))
    else:
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table, 100)
    return path


def cells(path, *columns, **options):
    pieces = survey.split(find_files(path), columns, ReadOptions(**options))
    return pa.Table.from_batches(batch for piece in pieces for batch in reader.read(piece)).to_pydict()


def converted(path):
    convert(path, path.with_name("out"))
    return pa.table(parcelio.open(path.with_name("out"))).to_pydict()


@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_a_column_of_a_type_that_pyarrow_lacks_fails_only_those_who_ask(tmp_path, run_cli, method):
    frame = pl.DataFrame({"wide": pl.Series([[1], None], dtype=pl.List(pl.Int128)), "name": ["a", None]})
    getattr(frame, method)(tmp_path / "data")
    assert parcelio.read_files(tmp_path / "data", columns=["name"]).read_all()["name"].to_pylist() == ["a", None]
    assert cells(tmp_path / "data", Column("name", "name", "string", 1)) == {"name": [[b"a"], []]}
    assert run_cli("head", tmp_path / "data", "-c", "name").exit_code == 0
    with pytest.raises(SourceError, match="column 'wide': the type int128 is not read"):
        parcelio.read_files(tmp_path / "data")


@pytest.mark.parametrize("hint", ["not base64!", "AAAA", "/////wgAAAD/////AAAAAA=="])
def test_the_stored_arrow_schema_is_only_a_hint(tmp_path, read, hint):
    with pq.ParquetWriter(tmp_path / "a.parquet", pa.schema({"id": pa.int64()}), store_schema=False) as writer:
        writer.write_table(pa.table({"id": [1]}))
        writer.add_key_value_metadata({"ARROW:schema": hint})
    assert read(tmp_path).columns == {"id": [1]}


def test_a_null_array_of_duckdb(tmp_path, read, monkeypatch):
    rows = "SELECT i, (CASE WHEN i != 2500 THEN [i, 0] END)::FLOAT[2] v FROM range(5000) t(i)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/a[1].parquet' (ROW_GROUP_SIZE 2048)")
    assert read(tmp_path).columns == {"i": list(range(5000)), "v": [None if i == 2500 else [i, 0] for i in range(5000)]}
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(SourceError, match="NULL in an array of a fixed size"):
        read(tmp_path)


@pytest.mark.parametrize(("value", "name"), [("INTERVAL 1 DAY", "interval"), ("1::VARIANT", "variant")])
def test_parquet_types_that_arrow_gives_as_raw_bytes_are_refused(tmp_path, read, value, name):
    duckdb.sql(f"COPY (SELECT 1 id, {value} odd) TO '{tmp_path}/a.parquet'")
    with pytest.raises(SourceError, match=f"column 'odd': the type {name} is not read"):
        read(tmp_path)
    assert parcelio.read_files(tmp_path, columns=["id"]).read_all().to_pydict() == {"id": [1]}


def test_a_day_time_interval_is_refused_by_name(tmp_path, read):
    def stream(unit):
        schema = pa.schema({"id": pa.int64(), "wait": unit})
        return schema.serialize().to_pybytes()

    # pyarrow cannot make the type, so the unit of an interval that it can make is changed in the bytes of a schema.
    data = stream(pa.month_day_nano_interval())
    for position in (at for at, byte in enumerate(data) if byte == 2):
        changed = data[:position] + b"\1" + data[position + 1 :]
        if position > 60 and "day_time" in str(_schema_or_none(changed)):
            (tmp_path / "a.arrows").write_bytes(changed)
    with pytest.raises(SourceError, match="column 'wait': the type day_time_interval is not read"):
        read(tmp_path)
    assert parcelio.read_files(tmp_path, columns=["id"]).schema.names == ["id"]


def _schema_or_none(data):
    try:
        return pa.ipc.read_schema(pa.py_buffer(data))
    except (pa.ArrowException, OSError):
        return None


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array(["a", None], pa.string_view()), [["a"], []]),
        (pa.DictionaryArray.from_arrays([0, None], pa.array(["a"], pa.string_view())), [["a"], []]),
        (pa.RunEndEncodedArray.from_arrays([2], pa.array([b"\xff"], pa.binary_view())), [b"\xff"] * 2),
        (pa.array([None, ID.bytes], pa.uuid()), [[], [str(ID)]]),
        (pa.ListArray.from_arrays([0, 1], pa.array([ID.bytes], pa.uuid())), [[str(ID)]]),
        (pa.array([1, 0], pa.int8()).cast(pa.bool8()), [True, False]),
        (pa.array([300_000_000_000], pa.timestamp("s")), ["11476-08-15 05:20:00"]),
        (pa.array([2**50], pa.timestamp("ms")), "beyond the years"),
        (pa.array([-(2**30)], pa.date32()), "beyond the years"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "the type month_day_nano_interval is not read"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "cannot hold the type sparse_union"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_each_type_is_read_or_refused_by_name(tmp_path, array, expected):
    path = write(tmp_path / "a.arrow", pa.table({"a": array, "id": range(len(array))}))
    if isinstance(expected, str):
        with pytest.raises(SourceError, match=f"column 'a': .*{expected}"):
            converted(path)
    else:
        assert converted(path)["a"] == expected
    assert cells(path, Column("id", "id", "int64"))["id"][0] == [0]


@pytest.mark.parametrize("bits", range(9, 16))
@pytest.mark.parametrize("level", [0, 3, 6, 9])
def test_zlib_of_any_window(tmp_path, read, bits, level):
    path = write(tmp_path / "a.tfrecord", pa.table({"id": range(50)}))
    packer = zlib.compressobj(level, wbits=bits)
    path.write_bytes(packer.compress(path.read_bytes()) + packer.flush())
    assert read(path).columns == {"id": list(range(50))}


@pytest.mark.parametrize("name", ["x^", "HK", "(S", "8O", "hC"])
def test_text_that_starts_as_zlib_does(save, read, name):
    assert read(save(f"{name},b\n1,2\n")).columns == {name: [1], "b": [2]}


@pytest.mark.parametrize(
    "spelled",
    [
        ["2026-03-01 10:00:00 UTC", "2026-03-01 10:00:00.5 UTC"],
        ["2026-03-01T10:00:00Z", "2026-03-01T10:00:00.500Z"],
        ["2026-03-01 11:00:00+01", "2026-03-01 10:00:00.5+00"],
        ["2026-03-01 10:00:00", "2026-03-01 10:00:00.500"],
        ["2026-03-01T10:00:00.000000000", "2026-03-01T10:00:00.500000000"],
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".tfrecord"])
def test_a_time_as_text_counts_microseconds(tmp_path, suffix, spelled):
    path, column = write(tmp_path / f"a{suffix}", pa.table({"at": spelled})), Column("at", "at", "int64")
    assert cells(path, column) == {"at": [[1772359200_000_000], [1772359200_500_000]]}
    assert cells(path, column, time_unit="ms") == {"at": [[1772359200_000], [1772359200_500]]}
    with pytest.raises(SourceError, match="does not fit.*--time-unit"):
        cells(path, column, time_unit="s")


def test_the_unit_that_is_named_holds_for_typed_times_too(tmp_path):
    path = write(tmp_path / "a.parquet", pa.table({"at": pa.array([2000], pa.timestamp("ns"))}))
    assert cells(path, Column("at", "at", "int64"), time_unit="us") == {"at": [[2]]}


def test_an_object_is_read_as_a_parquet_map_is(tmp_path, save):
    tastes = [{"oak": 0.5, "value": 1.0}, {}, None, {"elm": 2.0}]
    columns = [Column(name, name, dtype, 1) for name, dtype in [("taste.key", "string"), ("taste.value", "float32")]]
    maps = write(tmp_path / "a.parquet", pa.table({"taste": pa.array(tastes, pa.map_(pa.string(), pa.float64()))}))
    objects = save("\n".join(json.dumps({"taste": taste}) for taste in tastes), "b.jsonl")
    convert(maps, tmp_path / "c.jsonl")
    expected = {"taste.key": [[b"oak", b"value"], [], [], [b"elm"]], "taste.value": [[0.5, 1.0], [], [], [2.0]]}
    assert cells(maps, *columns) == cells(objects, *columns) == cells(tmp_path / "c.jsonl", *columns) == expected


def test_a_bad_row_does_not_hide_the_decimal_commas_of_the_others(save):
    (piece,) = survey.split(
        find_files(save("id;a\n1;0,5\n2;1,5\n3;4;5\n")), [Column("a", "a", "float64")], ReadOptions()
    )
    *batches, bad = reader.batches_and_bad_rows(piece)
    assert (pa.Table.from_batches(batches).to_pydict(), bad.rows) == ({"a": [0.5, 1.5]}, 1)


def test_numbers_with_both_marks(save, read):
    assert read(save('id,price\n1,12.5\n2,"1,234.75"\n3,"2,000"\n')).columns["price"] == [12.5, 1234.75, 2000]
    assert cells(save('{"a": "1,234.75"}', "a.jsonl"), Column("a", "a", "float64")) == {"a": [[1234.75]]}


@pytest.mark.parametrize("again", ["id,name", '"id","name"\r', '\ufeff"id",name'])
def test_files_joined_with_cat(save, read, again):
    path = save(f"id,name\n1,name\n{again}\n2,b\n")
    assert read(path).columns == {"id": [1, 2], "name": ["name", "b"]}
    assert "--repeated-headers keep" in read(path).notes
    assert cells(path, Column("name", "name", "string")) == {"name": [[b"name"], [b"b"]]}
    assert len(read(path, repeated_headers="keep").columns["id"]) == 3
    with pytest.raises(SourceError, match="row 4, column 'name': 'b' is not a number"):
        cells(save(f"id,name\n1,2\n{again}\n2,b\n"), Column("name", "name", "int64"))


def test_a_header_that_comes_again_is_refused_where_skipping_could_be_wrong(save, read):
    with pytest.raises(SourceError, match="in another order"):
        read(save("id,name\n1,a\nname,id\nb,2\n"))
    with pytest.raises(SourceError, match="--repeated-headers"):
        read(save("word\na\nword\n"), header_row=1)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("index", [[0, 1], ["ada", "bob"]])
def test_a_whole_data_frame_is_not_one_row(tmp_path, read, orient, index):
    pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}, index).to_json(tmp_path / "a.json", orient=orient)
    with pytest.raises(SourceError, match="orient='records'"):
        read(tmp_path)
    assert parcelio.read_files(tmp_path, options=ReadOptions(format="jsonl"), on_note=str).read_all().num_rows == 1


def test_padding_below_a_title(save, read):
    path = save("|1x3 Cross validator\n25, Private\n38, Local-gov\n")
    assert read(path, header_row=1, column_names=("age", "work")).columns["work"] == ["Private", "Local-gov"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", 'id,odd\n1,"1,234"\n'), ("a.jsonl", '{"id": 1, "odd": [[1], 2]}')]
)
def test_a_column_that_is_not_asked_for_cannot_fail_a_read(save, read, name, content):
    path = save(content, name)
    with pytest.raises(SourceError, match="odd"):
        read(path)
    assert parcelio.read_files(path, columns=["id"]).read_all().to_pydict() == {"id": [1]}


def test_the_lists_of_tf_ranking_are_refused_by_name(save, read):
    (example,) = examples.encode({"relevance": pa.array([[1]])}, 1).to_pylist()
    record = b"".join(bytes([tag, len(example)]) + example for tag in b"\x0a\x0a\x12")
    path = save(examples.frame(pa.array([record])).to_pybytes(), "a.tfrecord")
    with pytest.raises(SourceError, match="ExampleListWithContext"):
        read(path)
    with pytest.raises(SourceError, match="ExampleListWithContext"):
        cells(path, Column("relevance", "relevance", "int64", 1))


@pytest.fixture(params=[".csv", ".jsonl", ".parquet", ".arrow", ".tfrecord"])
def two_files(request, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(jsonl, "CHUNK_BYTES", 1 << 14)
    paths = [write(tmp_path / f"{name}{request.param}", pa.table({"id": range(10_000, 50_000)})) for name in "ab"]
    for path in paths:
        os.utime(path, (1, 1))
    return paths


@pytest.mark.parametrize("in_place", [True, False])
def test_a_file_that_is_replaced_is_refused(two_files, in_place):
    batches = parcelio.read_files(two_files, on_note=str)
    next(batches)
    path = two_files[1]
    new = path if in_place else path.with_name("new")
    new.write_bytes(path.read_bytes())
    new.rename(path)
    with pytest.raises(FailedPreconditionError, match=f"{path.name} is not as it was when it was listed"):
        list(batches)


@pytest.mark.parametrize("two_files", [".csv", ".jsonl", ".parquet"], indirect=True)
def test_a_file_that_is_written_while_it_is_open_is_refused(two_files):
    batches = parcelio.read_files(two_files[0])
    next(batches)
    two_files[0].write_bytes(two_files[0].read_bytes())
    with pytest.raises(FailedPreconditionError):
        list(batches)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_a_position_of_its_own(two_files):
    batches = parcelio.read_files(two_files[0])
    first = next(batches).num_rows
    if not (child := os.fork()):
        try:
            os._exit(first + sum(map(len, batches)) != 40_000)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert first + sum(map(len, batches)) == 40_000


def test_threads_report_the_first_failure_and_stop_the_other_tasks():
    def task(number, advance):
        while number:
            advance(1)
        raise SourceError("first")

    with pytest.raises(SourceError, match="first"):
        Threads(2).map("test", None, None, task, [0, 1, 2])
    assert Threads(2)("test", abs, [-1, -2, -3]) == [1, 2, 3]
