"""`parcelio.client` against the `json` module alone, which checks nothing and makes no columns."""

import json
import random
import tempfile
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tfparcel as tp
from benchmarks.timing import check_equal, compare, print_header, print_row
from parcelio.client import Client
from parcelio.client.specs_file import SpecsFile, StoredFunction, write_specs_file
from tfparcel.serving.description import signature_fields
from tfparcel.specs import layout_of, row_fingerprint

_chance = random.Random(0)


def _ids(count: int) -> list[int]:
    return [_chance.randrange(10**6) for _ in range(count)]


def _words(count: int) -> list[str]:
    return [f"word{number}" for number in _ids(count)]


def _floats(count: int) -> list[float]:
    return [_chance.random() for _ in range(count)]


def _weights(count: int) -> dict[str, Any]:
    indices = [[index] for index in sorted(_chance.sample(range(10**6), count))]
    return {"indices": indices, "values": _floats(count), "dense_shape": [10**6]}


def _structs(count: int) -> list[dict[str, Any]]:
    return [{"id": number, "name": f"word{number}"} for number in _ids(count)]


def _lists(dtype: tf.DType, rank: int = 2) -> tf.RaggedTensorSpec:
    return tf.RaggedTensorSpec([None] * rank, dtype)


_SHAPES: dict[str, tuple[Any, Callable[[], dict[str, Any]]]] = {
    "a list of 20 strings": ({"x": _lists(tf.string)}, lambda: {"x": _words(20)}),
    "a list of 20 ids": ({"x": _lists(tf.int64)}, lambda: {"x": _ids(20)}),
    "5 lists of 4 strings": ({"x": _lists(tf.string, 3)}, lambda: {"x": [_words(4) for _ in range(5)]}),
    "64 floats": ({"x": tf.TensorSpec([None, 64])}, lambda: {"x": _floats(64)}),
    "40 scalars": (
        {f"c{number}": tf.TensorSpec([None], tf.string if number % 2 else tf.int64) for number in range(40)},
        lambda: {f"c{number}": (_words if number % 2 else _ids)(1)[0] for number in range(40)},
    ),
    "nested dicts": (
        {"user": {"age": tf.TensorSpec([None]), "seen": _lists(tf.int64)}, "item": {"title": _lists(tf.string)}},
        lambda: {"user": {"age": _floats(1)[0], "seen": _ids(10)}, "item": {"title": _words(5)}},
    ),
    "20 sparse ids": ({"x": tf.SparseTensorSpec([None, None], tf.int64)}, lambda: {"x": _ids(20)}),
    "20 sparse weights, with indices": ({"x": tf.SparseTensorSpec([None, 10**6])}, lambda: {"x": _weights(20)}),
    "20 bools": ({"x": tf.TensorSpec([None, 20], tf.bool)}, lambda: {"x": [each < 0.5 for each in _floats(20)]}),
    "a matrix of 8 by 8 ids": (
        {"x": tf.TensorSpec([None, 8, 8], tf.int32)},
        lambda: {"x": [_ids(8) for _ in range(8)]},
    ),
    "a list of 5 structs": (
        tp.batch_spec_of({"x": tf.experimental.StructuredTensor.from_pyval([_structs(1), _structs(2)])}),
        lambda: {"x": _structs(5)},
    ),
}


def _client_for(spec: Any) -> Client:
    """That of a model which returns its input."""
    fields = (signature_fields(layout_of(spec), side) for side in ("input", "output"))
    function = StoredFunction({}, {}, *fields, row_fingerprint(spec).hex())
    with tempfile.TemporaryDirectory() as root:
        write_specs_file(f"{root}/specs.json", SpecsFile({"serving_default": function}, {}), b"")
        return Client(f"{root}/specs.json")


def _timings(client: Client, rows: list[dict[str, Any]]) -> list[Any]:
    text, answer = json.dumps(rows), json.dumps({"outputs": json.loads(client.request(rows))["inputs"]})
    check_equal(client.response(answer) == rows, True)
    pairs = [
        (lambda: json.dumps(rows), lambda: client.request(rows)),
        (lambda: json.dumps(rows), lambda: client.request(rows, signature="serving_rows")),
        (lambda: json.loads(text), lambda: client.response(answer)),
    ]
    return [compare(*pair, calls=max(1, 200 // len(rows)), rounds=9) for pair in pairs]


def main() -> None:
    against = ("`request`, against `json.dumps`", "with `serving_rows`", "`response`, against `json.loads`")
    print_header("each row holds", "rows", *against)
    for name, (spec, make_row) in _SHAPES.items():
        client = _client_for(spec)
        for count in (5, 500, 5000):
            print_row(name, count, *_timings(client, [make_row() for _ in range(count)]))


if __name__ == "__main__":
    main()
