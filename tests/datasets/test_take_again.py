"""A second `take` from a block reads only its rows' bytes, and still checks them."""

import ctypes
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import parcelio
from parcelio import errors

ROWS = 6 * 1024


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    splits = np.concatenate([[0], np.cumsum(rng.poisson(200, ROWS))])
    ids = pa.LargeListArray.from_arrays(splits, rng.integers(0, 1 << 15, splits[-1]))
    blobs = pa.array([rng.bytes(size) for size in rng.integers(0, 100, ROWS)], pa.large_binary())
    return pa.table({"blob": blobs, "flag": rng.random(ROWS) < 0.5, "ids": ids, "n": np.arange(ROWS)})


@pytest.fixture
def data(table, tmp_path):
    parcelio.write(table, tmp_path)
    return parcelio.open(tmp_path)


def bytes_read_by(work):
    def count():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    work()
    return count() - before


@pytest.mark.parametrize("columns", [None, ["blob", "ids"], ["ids"]])
def test_rows_are_the_same_each_time(data, table, columns):
    rng = np.random.default_rng(1)
    for count in [1, 2, 5, 20, 300] * 6:
        rows = rng.integers(0, ROWS, count)
        assert data.take(rows, columns).to_pydict() == table.select(columns or range(4)).take(rows).to_pydict()


def test_little_is_read_the_second_time(data):
    with Path(data.info.shards[0].path).open("rb") as file:
        # Not os.preadv: a Python that was built against an old C library, as conda-forge's is, has no RWF_NOWAIT.
        byte, no_wait = ctypes.c_char(), 8
        room = (ctypes.c_size_t * 2)(ctypes.addressof(byte), 1)
        if ctypes.CDLL(None).preadv2(file.fileno(), room, 1, ctypes.c_long(0), no_wait) != 1:
            pytest.skip("this file system cannot tell what is in the page cache")
    assert bytes_read_by(lambda: data.take(range(0, ROWS, 1024))) > data.info.size * 0.9
    assert bytes_read_by(lambda: data.take(range(500, ROWS, 1024))) < data.info.size / 10


def test_a_small_dataset_is_read_once_for_many_rows(data, table):
    rows = np.random.default_rng(2).integers(0, ROWS, 1000)
    assert bytes_read_by(lambda: data.take(rows)) > data.info.size * 0.9
    assert bytes_read_by(lambda: data.take(ROWS - 1 - rows)) < 1000
    assert data.take(rows // 2).to_pydict() == table.take(rows // 2).to_pydict()


def test_blocks_are_kept_only_up_to_their_limit(tmp_path):
    # Each of the 12 blocks is small, and decodes to 4 MB. So 8 are kept, and the last.
    parcelio.write(pa.table({"n": np.arange(12 * 1024), "text": ["x" * 4000] * 12 * 1024}), tmp_path)
    data, rows = parcelio.open(tmp_path), list(range(0, 12 * 1024, 1024))
    data.take(rows)
    assert 2 / 12 < bytes_read_by(lambda: data.take(rows)) / data.info.size < 5 / 12
    assert data.take(rows)["n"].to_pylist() == rows


def test_later_damage_is_found(data, table):
    data.take([0, ROWS - 1])
    path = Path(data.info.shards[0].path)
    row = next(row for row in range(300, 400) if len(table["blob"][row].as_py()) > 20)
    place = path.read_bytes().index(table["blob"][row].as_py())
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.seek(place)
        file.write(bytes(20))
    with pytest.raises(errors.DataLossError, match=r"blob.*checksum"):
        data.take([row])
