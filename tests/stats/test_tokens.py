import collections
import contextlib
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parcelio.stats import tokens, totals

TOKENS = st.lists(st.one_of(st.binary(max_size=2), st.binary(max_size=20).map(lambda end: b"x" * 300 + end)))


def array(values):
    return pa.array([b"before", *values], tokens.BYTES)[1:]  # a slice, as the reader gives them


def as_dict(table):
    found = dict(zip(*table.to_pydict().values(), strict=True))
    assert len(found) == len(table)
    return found


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TOKENS, min_size=1, max_size=6), st.sampled_from([1, 200, 1 << 20]), st.integers(0, 8))
def test_counts_are_the_same_however_they_are_merged_and_spilled(batches, max_bytes, limit):
    with contextlib.closing(totals.SpillFile()) as spill:
        total = totals.Total(tokens.merge, max_bytes, spill)
        for batch in batches:
            total.add(tokens.count([array(batch)]))
        whole = pa.concat_tables(map(total.take, total.ranges()))
    expected = collections.Counter(token for batch in batches for token in batch)
    assert as_dict(whole) == expected
    ranked = sorted(expected, key=lambda token: (expected[token], token), reverse=True)
    assert tokens.ranked(tokens.commonest(whole, limit))["token"].to_pylist() == ranked[:limit]


def test_what_is_held_stays_within_its_bound():
    merged = []

    def merge(tables):
        merged.append(sum(table.nbytes for table in tables))
        return tokens.merge(tables)

    with contextlib.closing(totals.SpillFile()) as spill:
        total = totals.Total(merge, 100_000, spill)
        for start in range(0, 200_000, 1000):
            total.add(tokens.count([pa.array(np.arange(start, start + 1000))]))
        assert sum(len(total.take(number)) for number in total.ranges()) == 200_000
    assert max(merged) < 125_000  # of 4 MB


@pytest.mark.parametrize("form", ["{}", "https://example.com/{:09}/index.html", "{:08x}"])
def test_ranges_are_even(form):
    sizes = [len(rows) for _, rows in tokens.ranges(tokens.count([pa.array(map(form.format, range(64_000)))]))]
    assert len(sizes) == tokens.RANGES
    assert 850 < min(sizes) <= max(sizes) < 1150


def test_an_integer_is_its_text():
    assert as_dict(tokens.count([pa.array([7, -1]), array([b"7"])])) == {b"7": 2, b"-1": 1}


@pytest.mark.parametrize("lines", [[], [b""], [b"a", b"", b"\xff\r"]])
def test_lines_go_to_text_and_back(lines):
    text = b"".join(map(bytes, tokens.text_of(array(lines))))
    assert text == b"".join(line + b"\n" for line in lines)
    assert tokens.lines_of(text).to_pylist() == lines


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TOKENS, TOKENS)
def test_many_tokens_are_grouped_as_few_are_though_their_hashes_collide(one, two):
    values = [*one, *two, *(start + token for token in two for start in (b"a", b"b")), *one]  # long ones collide
    with mock.patch.multiple(tokens, _MANY=1, _HASHED_AT_ONCE=3):
        distinct, places = tokens.group(pa.chunked_array([array(values[:2]), array(values[2:])]))
    assert distinct.to_pylist() == list(dict.fromkeys(values))
    assert distinct.take(places).to_pylist() == values
