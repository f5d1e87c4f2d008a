"""Counts of tokens as Arrow tables, with the columns "token" (bytes) and "count": add a batch, merge, finish."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BYTES = pa.large_binary()
RANGES = 64  # of the tokens' hashes; each is merged by itself, on any worker

Array: TypeAlias = pa.Array | pa.ChunkedArray

_COMMONEST_FIRST = [("count", "descending"), ("token", "descending")]  # as in tf.Transform's vocabularies
_HASHED_BYTES = 256
_HASHED_AT_ONCE = 1 << 16
_MANY = 1 << 19  # tokens, past which Arrow's hash table outgrows the caches, and sorting hashes is quicker
_MIX = np.uint64(0x9E3779B97F4A7C15)


def count(arrays: Sequence[pa.Array]) -> pa.Table:
    """How often each token is in `arrays`. An integer counts as its decimal text."""
    parts = []
    for type_ in dict.fromkeys(array.type for array in arrays):
        alike = [array for array in arrays if array.type == type_]
        if pa.types.is_dictionary(type_):
            parts.append(summed(pa.concat_tables(_count_entries(alike))))  # a dictionary may have a token twice
        elif pa.types.is_integer(type_):  # sorting them is several times quicker than hashing
            values, counts = np.unique(pa.chunked_array(alike).to_numpy(), return_counts=True)
            parts.append(table_of(pa.array(values), counts))
        else:
            found = pc.value_counts(pa.chunked_array(alike))
            parts.append(table_of(found.field("values"), found.field("counts")))
    return merge(parts)


def _count_entries(arrays: Sequence[pa.DictionaryArray]) -> Iterator[pa.Table]:
    """A table for each run of arrays that have one dictionary."""
    for entries, run in itertools.groupby(arrays, lambda array: array.dictionary):
        counts = np.bincount(np.concatenate([array.indices.to_numpy() for array in run]), minlength=len(entries))
        table = table_of(entries, counts)
        yield table if counts.all() else table.filter(counts > 0)


def in_use(array: pa.DictionaryArray) -> tuple[pa.Array, np.ndarray]:
    """Its entries and its indices, as int32. A long dictionary is cut down to the entries that the indices name."""
    entries, indices = array.dictionary, array.indices.to_numpy().astype(np.int32, copy=False)
    if len(entries) <= len(indices) // 4:
        return entries, indices
    is_used, places, indices = np.zeros(len(entries), bool), np.empty(len(entries), np.int32), indices.astype(np.intp)
    is_used[indices] = True
    used = np.flatnonzero(is_used)
    places[used] = np.arange(len(used))
    return entries.take(used), places.take(indices)


def table_of(tokens: Array, counts: Array | np.ndarray) -> pa.Table:
    return pa.table({"token": as_bytes(tokens), "count": counts})


def as_bytes(values: Array) -> Array:
    return (values.cast(pa.large_string()) if pa.types.is_integer(values.type) else values).cast(BYTES)


def merge(tables: Sequence[pa.Table]) -> pa.Table:
    """The sum of tables that each name a token once."""
    return tables[0] if len(tables) == 1 else summed(pa.concat_tables(tables))


def summed(table: pa.Table) -> pa.Table:
    """`table` with one row for each token."""
    distinct, places = group(table["token"])
    counts = table["count"].to_numpy()
    sums = np.zeros(len(distinct), counts.dtype)
    np.add.at(sums, places, counts)
    return table_of(distinct, sums)


def group(tokens: Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct tokens, in the order in which they first come, and the place of each of `tokens` among them."""
    if len(tokens) < _MANY or tokens.type != BYTES:
        return _group_by_arrow(tokens)
    tokens = whole(tokens)
    firsts = _first_with_same_hash(tokens)
    later = np.flatnonzero(firsts != np.arange(len(tokens)))
    others = later[np.asarray(pc.not_equal(tokens.take(later), tokens.take(firsts[later])))]  # only their hash is equal
    _, places = _group_by_arrow(tokens.take(others))
    firsts[others] = others[np.unique(places, return_index=True)[1]][places]
    is_first = firsts == np.arange(len(tokens))
    return tokens.filter(is_first), (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]


def _first_with_same_hash(tokens: pa.Array) -> np.ndarray:
    """For each token, the row of the first whose hash begins as its own does."""
    row_bits = np.uint64((1 << len(tokens).bit_length()) - 1)
    pieces = (tokens[start : start + _HASHED_AT_ONCE] for start in range(0, len(tokens), _HASHED_AT_ONCE))
    keys = np.concatenate(list(map(hashes, pieces)))
    keys &= ~row_bits
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    starts = np.flatnonzero(np.append(True, (keys[1:] ^ keys[:-1]) > row_bits))
    rows, firsts = (keys & row_bits).view(np.int64), np.empty(len(keys), np.int32)
    firsts[rows] = np.repeat(rows[starts], np.diff(starts, append=len(rows)))
    return firsts


def _group_by_arrow(tokens: Array) -> tuple[pa.Array, np.ndarray]:
    if not len(tokens):
        return pa.array([], tokens.type), np.zeros(0, np.int32)
    encoded = pa.chunked_array(pc.dictionary_encode(pa.chunked_array(getattr(tokens, "chunks", [tokens]))))
    return encoded.chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])


def commonest(table: pa.Table, limit: int | None) -> pa.Table:
    """The `limit` rows that `ranked` would put first, in any order."""
    if limit is None or len(table) <= limit:
        return table
    if not limit:
        return table[:0]
    counts = table["count"].to_numpy()
    least = np.partition(counts, -limit)[-limit]
    above, tied = table.filter(counts > least), table.filter(counts == least).combine_chunks()
    dropped = len(above) + len(tied) - limit
    return pa.concat_tables(
        [above, tied.take(pc.partition_nth_indices(tied["token"].chunk(0), pivot=dropped)[dropped:])]
    )


def ranking(table: pa.Table) -> pa.Array:
    """The numbers of the rows by count, and then by bytes, both descending."""
    return pc.sort_indices(table.combine_chunks(), _COMMONEST_FIRST)


def ranked(table: pa.Table) -> pa.Table:
    return table.take(ranking(table))


def without(table: pa.Table, tokens: Array) -> pa.Table:
    """The rows of the tokens that are not among `tokens`."""
    return table.filter(places_in(table["token"], tokens) < 0) if len(tokens) else table


def places_in(tokens: Array, known: Array) -> np.ndarray:
    """For each of `tokens`, its place in `known`, or -1."""
    places = None
    if len(known) > len(tokens):  # the smaller side is the one to hash
        places = np.flatnonzero(pc.is_in(known, whole(tokens), skip_nulls=True)) if len(tokens) else np.zeros(0, int)
        known = known.take(places)
    found = np.asarray(pc.index_in(tokens, whole(known), skip_nulls=True).fill_null(-1), np.int64)
    return found if places is None else np.append(places, -1)[found]


def fit_on_a_line(tokens: Array) -> Array:
    """For each token, whether a text file can hold it: it is not empty, and has no line break."""
    breaks = pc.or_(pc.match_substring(tokens, "\n"), pc.match_substring(tokens, "\r"))
    return pc.and_not(pc.greater(pc.binary_length(tokens), 0), breaks)


def ranges(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """The rows in each range of hashes that has any, under its number."""
    numbers = (hashes(whole(table["token"])) >> np.uint64(32)) % np.uint64(RANGES)
    numbers = numbers.astype(np.uint8)
    ordered, start = table.take(np.argsort(numbers, kind="stable")), 0
    for number, size in enumerate(np.bincount(numbers).tolist()):
        if size:
            yield number, ordered.slice(start, size)
        start += size


def lines_of(text: bytes) -> pa.Array:
    lines = pc.split_pattern(pa.array([text], BYTES), b"\n").flatten()
    return lines[:-1] if text.endswith(b"\n") or not text else lines


def text_of(lines: Array) -> Iterator[pa.Buffer]:
    """The lines, each with its line break, in pieces."""
    nothing, line_break = pa.scalar(b"", BYTES), pa.scalar(b"\n", BYTES)
    for start in range(0, len(lines), 1 << 20):
        piece = whole(pc.binary_join_element_wise(lines[start : start + (1 << 20)], nothing, line_break))
        offsets = _offsets(piece)
        yield piece.buffers()[2][int(offsets[0]) : int(offsets[-1])]


def whole(values: Array) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _offsets(tokens: pa.Array) -> np.ndarray:
    return np.frombuffer(tokens.buffers()[1], np.int64, len(tokens) + 1, 8 * tokens.offset)


def hashes(tokens: pa.Array) -> np.ndarray:
    """Of each token's length and last bytes, eight at a time. Arrow has no kernel for it, and Python's is too slow.

    Forgotten values are stored by it, so it must never change.
    """
    if not len(tokens):
        return np.zeros(0, np.uint64)
    offsets = _offsets(tokens)
    text = np.frombuffer(tokens.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    padded = np.concatenate([np.zeros(8, np.uint8), text])
    words = np.ndarray(len(text) + 1, "<u8", padded, strides=(1,))  # the eight bytes before each place
    ends, lengths = offsets[1:] - offsets[0], np.diff(offsets)
    found, rows = lengths.astype(np.uint64), np.flatnonzero(lengths)
    for done in range(0, min(int(lengths.max()), _HASHED_BYTES), 8):
        left = lengths[rows] - done
        word = words[ends[rows] - done] >> (8 * np.maximum(8 - left, 0)).astype(np.uint64)
        mixed = (found[rows] ^ word) * _MIX
        found[rows] = mixed ^ (mixed >> np.uint64(29))
        rows = rows[left > 8]
    return found * _MIX
