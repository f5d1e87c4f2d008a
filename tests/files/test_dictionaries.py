"""Parquet's strings stay dictionaries, which changes no value, border of a block, or refusal."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parcelio.errors import DataLossError
from parcelio.files import ReadOptions, find_files
from parcelio.files.columns import Column
from parcelio.files.decode import parquet_sizes, sizes
from parcelio.files.plan import reader, survey


def piece_of(path, names):
    columns = [Column(name, name, "string", default=(b"?",)) for name in names]
    return survey.split(find_files(path), columns, ReadOptions(), piece_bytes=None)[0]


def coded_blocks(piece):
    return sum(bool(block.coded) for block in piece.source.blocks_and_bad_rows())


@pytest.mark.parametrize("seed", range(8))
def test_blocks_are_those_of_plain_decoding(seed, tmp_path, monkeypatch):
    rng, numbers, columns = random.Random(seed), np.random.default_rng(seed), {}
    for name in "abc":
        count, longest = rng.choice([50, 3000]), rng.choice([0, 9, 90] if name != "c" else [9, 3000 * (seed % 4 == 3)])
        words = pa.array(
            [f"{i:04}" + "x" * rng.randint(0, longest) for i in range(count)], rng.choice(["string", "large_binary"])
        )
        columns[name] = words.take(
            pa.array(numbers.integers(count, size=50_000), mask=numbers.random(50_000) < rng.choice([0, 0.3]))
        )
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=[40_000, 12_000][seed % 2])
    monkeypatch.setattr(sizes, "BLOCK_BYTES", rng.choice([1 << 18, 1 << 20, 8 << 20]) if seed else 1 << 18)
    piece = piece_of(path, columns)
    piece.source.threads = 1 + seed // 4
    found, batches = list(piece.source.blocks()), list(reader.batches_and_bad_rows(piece))
    assert seed % 2 or coded_blocks(piece)
    for name, column in columns.items():
        cells = pa.concat_arrays([batch[name].cast(pa.binary()) for batch in batches])
        assert cells == column.cast(pa.binary()).fill_null(b"?")
    monkeypatch.setattr(parquet_sizes, "dictionary_entries", lambda *_: None)
    piece.source.threads = 1
    assert not coded_blocks(piece)
    assert [block.columns for block in found] == [block.columns for block in piece.source.blocks()]


@pytest.mark.parametrize("type_", ["string", "large_string"])
@pytest.mark.parametrize("gaps", [[], [None]])
def test_a_dictionary_weighs_what_arrow_would_decode(type_, gaps, tmp_path):
    table = pa.table({"a": pa.array(["ab", "c", *gaps] * 21, type_), "b": pa.array(["ab", "cd", *gaps] * 21, type_)})
    pq.write_table(table, tmp_path / "a.parquet")
    plain, coded = (
        next(pq.ParquetFile(tmp_path / "a.parquet", read_dictionary=each).iter_batches()) for each in (None, "ab")
    )
    assert sizes._buffer_bytes(coded, dict.fromkeys("ab", table["a"].type)) == plain.get_total_buffer_size()


@pytest.fixture
def tokens(tmp_path):
    """A file whose dictionary has three entries, and whose last index is 2 many times over."""
    table = pa.table({"a": ["first", "again", "third"] * 10_000 + ["third"] * 10_000})
    pq.write_table(table, tmp_path / "a.parquet", compression="none", write_statistics=False)
    assert coded_blocks(piece_of(tmp_path, "a"))
    return tmp_path / "a.parquet"


def test_a_dictionary_may_have_an_entry_twice(tokens):
    other = tokens.with_name("b.parquet")
    other.write_bytes(tokens.read_bytes().replace(b"again", b"first"))
    batch = next(reader.batches_and_bad_rows(piece_of(other, "a")))
    assert batch["a"][:3].to_pylist() == ["first", "first", "third"]


def test_an_index_outside_the_dictionary_is_damage(tokens):
    data = bytearray(tokens.read_bytes())
    end = parquet_sizes.range_of(pq.read_metadata(tokens).row_group(0).column(0))[1]
    assert data[end - 1] == 2
    data[end - 1] = 3
    tokens.with_name("b.parquet").write_bytes(data)
    with pytest.raises(DataLossError, match=r"b\.parquet is damaged"):
        list(reader.batches_and_bad_rows(piece_of(tokens.with_name("b.parquet"), "a")))
