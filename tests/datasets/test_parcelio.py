"""parcelio reads what tfparcel writes, and the other way round."""

import concurrent.futures
import ctypes
import datetime
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import parcelio
import tfparcel as tp
from corpus import BATCHES, assert_same
from parcelio import errors
from parcelio.datasets.plan import plan_of
from parcelio.datasets.readers import new_reader
from parcelio.schema.from_arrow import schema_of

pytestmark = pytest.mark.filterwarnings("ignore:Encoding a StructuredValue")
GOLDEN = Path(__file__).parent / "golden"
ROWS = 5000


def numbered(start, stop):
    numbers = range(start, stop)
    return pa.table(
        {"n": numbers, "items": [[n] * (n % 3) for n in numbers], "user": [{"name": f"é{n}"} for n in numbers]}
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    assert len(parcelio.write(numbered(0, ROWS), path, shard_bytes=4000).shards) > 2
    return parcelio.open(path)


def numbers_in(batches):
    return [n for batch in batches for n in np.asarray(batch["n"]).tolist()]


@pytest.mark.parametrize("name", [name for name in BATCHES if name != "no_rows"])
def test_every_batch_crosses_in_both_directions(name, tmp_path):
    batch = BATCHES[name]()
    layout = tp.specs.layout_of(tp.write_dataset([batch], tmp_path / "from_tensors").spec)
    assert [(f.keys, f.path, f.kind) for f in layout.schema] == [(f.keys, f.path, f.kind) for f in layout.fields]
    table = pa.table(parcelio.open(tmp_path / "from_tensors"))
    table.validate(full=True)
    assert table.schema.equals(tp.to_arrow(batch).schema, check_metadata=True)
    assert_same(tp.from_arrow(table), batch)
    parcelio.write(table, tmp_path / "from_arrow")
    assert_same(*(list(tp.read_dataset(tmp_path / each)) for each in ("from_arrow", "from_tensors")))


def test_dtypes_that_arrow_lacks_come_as_to_arrow_gives_them(tmp_path):
    values = np.array([1, -2, 3])
    kinds = (tf.dtypes.experimental.float8_e5m2, tf.dtypes.experimental.int4, tf.bfloat16)
    batch = {kind.name: tf.constant(values.astype(kind.as_numpy_dtype)) for kind in kinds}
    batch["sparse"] = tf.SparseTensor([[0, 1]], tf.constant([2], tf.complex64), [3, 2])
    tp.write_dataset([batch], tmp_path)
    assert pa.table(parcelio.open(tmp_path)).to_pylist() == tp.to_arrow(batch).to_pylist()


@pytest.mark.parametrize("compression", ["plain", "zlib", "snappy"])
def test_released_datasets_open(compression):
    path = GOLDEN / f"v1_{compression}"
    assert_same(
        tp.from_arrow(pa.table(parcelio.open(path))),
        tp.from_arrow(tp.to_arrow(*tp.read_dataset(path), tp.dataset_info(path).spec)),
    )


def test_a_released_dataset_of_a_class_that_parcelio_cannot_know_opens_and_grows(tmp_path):
    path = shutil.copytree(GOLDEN / "v1_composite", tmp_path / "copy")
    batch = {"id": tf.constant([1, 2, 3]), "masked": BATCHES["registered_composite"]()}
    assert pa.table(parcelio.open(path)).to_pylist() == tp.to_arrow(batch).to_pylist()
    tp.write_dataset([batch], path, partition="more")
    assert_same(list(tp.read_dataset(path, 3)), [batch, batch])


@pytest.mark.parametrize("compression", [None, "zstd", "zlib", "snappy"])
def test_each_codec_of_one_side_is_read_by_the_other(compression, tmp_path):
    words = [f"some words {n} and more of them" * 3 for n in range(2000)]
    tp.write_dataset([{"w": tf.constant(words)}], tmp_path / "a", compression=compression)
    parcelio.write(pa.table({"w": words}), tmp_path / "b", compression=compression)
    expected = [word.encode() for word in words]
    assert pa.table(parcelio.open(tmp_path / "a"))["w"].to_pylist() == expected
    assert tp.read_dataset(tmp_path / "b", 2000).get_single_element()["w"].numpy().tolist() == expected


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True, "seed": 3}, {"shuffle": True, "seed": 3, "shuffle_window": 900}]
)
@pytest.mark.parametrize("share", [{}, {"num_shards": 3, "shard_index": 1}])
def test_batches_are_those_of_read_dataset(data, options, share):
    ours, theirs = data.batches(700, **options, **share), tp.read_dataset(data.info.path, 700, **options, **share)
    assert [numbers_in([batch]) for batch in ours] == [numbers_in([batch]) for batch in theirs]


def test_reading_compiles_no_spec_and_lists_the_versions_once(data, monkeypatch):
    listed, list_names = [], parcelio.fs.list_names
    monkeypatch.setattr(parcelio.fs, "list_names", lambda *given: listed.append(given) or list_names(*given))
    monkeypatch.delattr(parcelio._native, "ask")
    assert numbers_in(parcelio.open(data.info.path).batches()) == list(range(ROWS))
    assert len(listed) == 1


def test_a_column_outlives_the_batch_that_it_is_moved_out_of(data):
    """Other readers of Arrow's C interface may do that, though pyarrow does not."""
    reader = new_reader(data.schema, plan_of([data.info], data.schema))
    batch, rows = parcelio._native.ArrowArray(None).room, (ctypes.c_int64 * 2)(5, 4)
    parcelio._native.call("reader_take", reader, rows, 2, batch)
    children, release = 6, 8  # places in an ArrowArray
    child = (ctypes.c_int64 * 10).from_address(ctypes.c_int64.from_address(batch[children]).value)
    moved = parcelio._native.ArrowArray(data.schema.arrow.field(0).type)
    moved.room[:], child[release] = child[:], 0
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(batch[release])(batch)
    assert not batch[release]
    others = [data.take([1, 2]) for _ in range(10)]  # which would be given its memory
    assert pa.array(moved).to_pylist() == [[5, 5], [4]] != others[0]["items"].to_pylist()


def test_columns_and_stretches(data):
    (batch,) = data.rows(10, 13, 100, columns=[("user", "name")])
    assert batch.to_pylist() == [{"user": {"name": f"é{n}"}} for n in (10, 11, 12)]
    assert numbers_in(data.rows(900, 3000)) == list(range(900, 3000))
    with pytest.raises(errors.InputError, match=r"no column \['m'\]; the columns are 'items', 'n', 'user'"):
        data.batches(columns=["m"])


def test_take_gives_the_order_asked(data):
    rows = np.random.default_rng(0).integers(-ROWS, ROWS, 3000)
    assert data.take(rows).to_pylist() == numbered(0, ROWS).take(rows % ROWS).to_pylist()
    assert data.take([7], ["n"]).to_pydict() == {"n": [7]}
    assert data.take([]).schema == data.schema.arrow
    for wrong, error in (([ROWS], IndexError), ([-ROWS - 1], IndexError), ([0.5], ValueError), ([[1]], ValueError)):
        with pytest.raises(error):
            data.take(wrong)


def test_take_across_more_blocks_than_it_holds(tmp_path):
    vectors = np.random.default_rng(0).random((3000, 2048), np.float32)
    parcelio.write(
        pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors), "t": list(map(str, range(3000)))}),
        tmp_path,
    )
    rows = [2999, 5, 1500, 5, 2100, 1030]
    found = parcelio.to_numpy(parcelio.open(tmp_path).take(rows))
    assert (found["v"] == vectors[rows]).all()
    assert found["t"].tolist() == list(map(str, rows))


def test_a_row_is_numpy_in_any_thread_and_after_pickling(data):
    row = pickle.loads(pickle.dumps(data))[-3]
    assert (row["n"], row["items"].tolist(), row["user"]) == (4997, [4997, 4997], {"name": "é4997"})
    assert row["items"].flags.writeable
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: data[n]["n"], range(0, ROWS, 17))) == list(range(0, ROWS, 17))


def test_to_numpy():
    batch = pa.record_batch(
        {"a": [[[9]], [[1], [2, 3]], None], "w": [[], ["x"], []], "s": [{"x": 0}, {"x": 1}, {"x": 2}]}
    )[1:]
    plain = parcelio.to_numpy(batch)
    assert plain["s"]["x"].tolist() == [1, 2]
    (values, inner), outer = plain["a"]
    assert (values.tolist(), inner.tolist(), outer.tolist()) == ([1, 2, 3], [0, 1, 3], [0, 2, 2])
    padded = parcelio.to_numpy(batch, pad=-1)
    assert padded["a"].values.tolist() == [[[1, -1], [2, 3]], [[-1, -1], [-1, -1]]]
    assert (padded["a"].mask == (padded["a"].values > 0)).all()
    assert parcelio.to_numpy(batch, 0, length=2)["w"].values.tolist() == [["x", ""], ["", ""]]
    with pytest.raises(ValueError, match="'a' has a list of 2 items, more than length=1"):
        parcelio.to_numpy(batch, 0, length=1)
    with pytest.raises(ValueError, match="'a' has nulls"):
        parcelio.to_numpy(pa.table({"a": [1, None]}))


def test_text_times_and_gaps_keep_their_meaning(tmp_path):
    moment = datetime.datetime(9999, 12, 31, tzinfo=datetime.timezone.utc)
    table = pa.table({"at": [moment] * 2, "day": [moment.date()] * 2, "raw": [b"\xff", b""], "word": ["é", ""]})
    parcelio.write(table.append_column("price", [[1.5, None]]), tmp_path)
    back = pa.table(parcelio.open(tmp_path))
    assert back.select(table.column_names).to_pylist() == table.to_pylist()
    assert back["price"].to_pylist() == [[1.5], []]
    assert tp.read_dataset(tmp_path).get_single_element()["day"].numpy().tolist() == [2932896] * 2


def test_write_dataset_takes_tables_and_dataframes(tmp_path):
    table = pa.table({"user": [10, 20, 30], "label": [0.5, float("nan"), 0]})
    frames = [table.to_pandas()[::-1][::-1], table.to_pandas().set_index("user")]
    for given in (table, *frames, table.to_batches(2), table.to_reader(), iter([table[:1], table[1:]])):
        assert tp.write_dataset(given, tmp_path).rows == 3
        expected = {name: tf.constant(table[name].to_numpy()) for name in table.column_names}
        assert_same(tp.read_dataset(tmp_path).get_single_element(), expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([pa.table({"a": [1, 2]}), pa.table({"a": [3, None]})], "row 3, column 'a': a dense tensor cannot hold a null"),
        ([pa.table({"a": [1]}), pa.table({"a": [2], "b": [3]})], "from row 1 has a column 'b', unlike the first"),
        ([pa.table({"a": [1]}), pa.table({"a": [2.5]})], "2.5 does not fit int64"),
        (pa.table([[1], [2]], ["a", "a"]), "two columns are named 'a'"),
        (pa.table({"a": pa.array([1], pa.decimal128(5, 2))}), "no dtype matches decimal128"),
        ({"a": [1]}, "found a dict; pyarrow.table makes one"),
        (pa.table({}), "at least one column"),
        ([], "pass schema="),
    ],
)
def test_what_cannot_be_stored_is_refused_and_leaves_no_shard(given, message, tmp_path):
    with pytest.raises(errors.InputError, match=message):
        parcelio.write(given, tmp_path)
    assert list(tmp_path.rglob("*.shard")) == []


def test_no_rows(tmp_path):
    parcelio.write([], tmp_path, schema=schema_of(numbered(0, 3).schema))
    data = parcelio.open(tmp_path)
    assert (len(data), list(data.batches(shuffle=True)), pa.table(data).column_names) == (0, [], ["items", "n", "user"])


def test_objects_as_deep_as_files_may_have_are_read(tmp_path):
    value = 7
    for _ in range(32):
        value = {"k": value}
    parcelio.write(pa.table({"top": [value]}), tmp_path)
    assert parcelio.open(tmp_path).take([0]).to_pylist() == [{"top": value}]
    assert [int(leaf[0]) for leaf in tf.nest.flatten(tp.read_dataset(tmp_path).get_single_element())] == [7]


def test_damage_and_failures_come_as_parcelios_errors(tmp_path, monkeypatch):
    (shard,) = parcelio.write(numbered(0, 100), tmp_path).shards
    data, sound = parcelio.open(tmp_path), Path(shard.path).read_bytes()
    Path(shard.path).write_bytes(sound[:200] + bytes([sound[200] ^ 1]) + sound[201:])
    for read in (lambda: list(data.batches()), lambda: data[0]):
        with pytest.raises(errors.DataLossError, match=shard.name):
            read()

    def refuse(path):
        raise errors.PermissionDeniedError(path)

    monkeypatch.setattr(parcelio.fs, "open_ranges", refuse)
    with pytest.raises(errors.PermissionDeniedError, match=shard.name):
        list(data.batches())


def test_batches_need_none_of_the_slow_imports(run_python, data):
    code = """if True:
        import sys, parcelio
        rows = sum(map(len, parcelio.open(sys.argv[1]).batches()))
        print(rows, {"pyarrow.compute", "pandas", "asyncio"} & sys.modules.keys())
    """
    assert run_python(code, data.info.path).strip() == f"{ROWS} set()"


def test_it_needs_no_tensorflow_survives_a_fork_and_raises_when_memory_runs_out(run_python, tmp_path):
    code = """if True:
        import multiprocessing, resource, sys, numpy as np, pyarrow as pa, parcelio
        parcelio.write(pa.table({"n": range(3000), "text": ["x" * 10_000] * 3000}), sys.argv[1])
        data = parcelio.open(sys.argv[1])
        def number(row):
            return int(data[row]["n"])
        number(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(number, [0, 2999, 1500]), "tensorflow" in sys.modules)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (500 << 20), resource.RLIM_INFINITY))
        try:
            data.take(np.zeros(200_000, int))
        except parcelio.errors.ResourceExhaustedError as error:
            print(error)
    """
    assert run_python(code, tmp_path).splitlines() == [
        "[0, 2999, 1500] False",
        "there is not enough memory for the value",
    ]


def test_a_new_process_uses_the_memory_of_its_batches_again(run_python, tmp_path):
    ids = np.random.default_rng(0).integers(0, 1 << 15, 200 * 1024)
    parcelio.write(pa.table({"ids": pa.LargeListArray.from_arrays(200 * np.arange(1025), ids)}), tmp_path)
    code = """if True:
        import dataclasses, resource, sys, parcelio
        info = parcelio.open(sys.argv[1]).info
        batches = parcelio.Dataset(dataclasses.replace(info, shards=info.shards * 400)).batches()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(100):
            held = [next(batches) for _ in range(4)]
            del held
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    pages = 400 * ids.nbytes // 4096
    assert int(run_python(code, tmp_path)) < pages / 5


@pytest.fixture
def slow_to_decode(tmp_path):
    """Each batch takes long enough for the next ones to be decoded on another core."""
    rng, rows = np.random.default_rng(0), 40 * 1024
    words = pa.array(rng.integers(1 << 40, size=30 * rows)).cast(pa.large_string())
    table = pa.table({"id": np.arange(rows), "words": pa.LargeListArray.from_arrays(30 * np.arange(rows + 1), words)})
    parcelio.write(table, tmp_path)
    return table


@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_that_are_decoded_ahead_keep_their_strings(slow_to_decode, tmp_path, shuffle):
    data = parcelio.open(tmp_path)
    for _ in zip(range(7), data.batches(1000, shuffle=shuffle), strict=False):
        pass  # A reader that is dropped with work under way.
    found = pa.Table.from_batches(list(data.batches(1000, shuffle=shuffle)))
    assert (found.sort_by("id") if shuffle else found).equals(slow_to_decode)


def test_damage_that_is_met_ahead_comes_after_all_the_rows_before_it(slow_to_decode, tmp_path):
    (shard,) = tmp_path.rglob("*.shard")
    content = bytearray(shard.read_bytes())
    content[int(len(content) * 20.5 / 40)] ^= 1
    shard.write_bytes(content)
    batches = parcelio.open(tmp_path).batches(1024)
    assert pa.Table.from_batches([next(batches) for _ in range(20)]).equals(slow_to_decode[: 20 * 1024])
    with pytest.raises(errors.DataLossError):
        next(batches)
