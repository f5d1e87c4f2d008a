"""JSON text made a column at a time is that of Python's `json`."""

import json

import numpy as np
import pyarrow as pa
import pytest

from parcelio.arrow import json_text

RANDOM = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -3.0, 1e-4, 9.999e-5, 1e10, 1e10 - 1, 1e16, 5e-324, np.nan, np.inf, -np.inf, None]
ARRAYS = {
    "any bits of a float64": pa.array(RANDOM.integers(0, 2**64, 5000, np.uint64).view(np.float64)),
    "float64": pa.array(RANDOM.lognormal(0, 10, 20_000)),
    "float32, whose last digit may be a tie": pa.array(RANDOM.lognormal(0, 10, 20_000).astype(np.float32)),
    "every float16": pa.array(np.arange(2**16, dtype=np.uint16).view(np.float16)),
    "edges": pa.array(EDGES),
    "integers": pa.array([0, 2**64 - 1, None], pa.uint64()),
    "bools": pa.array([True, None, False]),
    "nulls": pa.nulls(2),
    "plain text": pa.array(["a", "", None, "é\u2028\x7f😀"]),
    "escapes": pa.array([None, *(f"a{chr(code)}é" for code in range(130))]),
    "lists": pa.array([[["a"], []], None, [], [None, ['"', None]]]),
    "fixed lists": pa.array([[1.5, 2], None, [3, None]], pa.list_(pa.float32(), 2)),
    "structs": pa.array([{"a": 1, 'b"': [{"c": None}]}, None, {"a": None, 'b"': [None]}]),
    "no fields": pa.array([{}, None, {}], pa.struct([])),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_the_text_is_pythons(name):
    for array in (ARRAYS[name], ARRAYS[name][1:], ARRAYS[name][:0]):
        expected = [json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in array.to_pylist()]
        texts = json_text.json_of(array)
        assert texts.to_pylist() == expected
        assert json_text.bytes_of(texts[1:]).tobytes() == "".join(expected[1:]).encode()
