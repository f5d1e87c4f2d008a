"""parcelio.client: against the native encoder, and over HTTP against the real SavedModel."""

import base64
import http.client
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfparcel as tp
from corpus import BATCHES
from parcelio.client import Client
from parcelio.client.index_text import cut_out_lists
from parcelio.client.specs_file import SPECS_FILE, SpecsFile, StoredFunction, write_specs_file
from parcelio.errors import DataLossError, InputError, NotFoundError
from tfparcel.serving.description import signature_fields
from tfparcel.serving.validation import is_batch
from tfparcel.specs import layout_of, row_fingerprint

GOLDEN = Path(__file__).parent / "golden"
USERS = [{"words": ["tea", "jam", "é"], "age": 1}, {"words": []}]
ITEMS = [{"id": 2, "clicks": [7, 8]}, {"id": 1, "clicks": []}]


@pytest.fixture(scope="module")
def post(towers):
    for name in ("format_1", "format_2"):
        shutil.copytree(GOLDEN / name, towers.parent / name)
    command = [sys.executable, Path(__file__).with_name("rest_server.py"), towers.parent]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:

        def send(model, body):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
            connection.request("POST", f"/v1/models/{model}:predict", body.encode())
            return connection.getresponse().read()

        try:
            port = int(server.stdout.readline())
            yield send
        finally:
            server.kill()


@pytest.mark.parametrize("signature", [None, "serving_rows"])
class TestOverHttp:
    @pytest.mark.parametrize("model", ["towers", "format_2"])
    def test_lists_and_defaults(self, post, towers, signature, model):
        client = Client(towers.parent / model, "user")
        assert client.response(post(model, client.request(USERS, signature=signature))) == [
            {"vector": [12.0, 23.0], "ids": [1, 2, 0]},
            {"vector": [0.5, 0.5], "ids": []},
        ]

    def test_sparse_fields_and_bytes(self, post, towers, signature):
        client = Client(towers, "item")
        assert client.response(post("towers", client.request(ITEMS, signature=signature))) == [
            {"vector": [10.0, 20.0], "key_bytes": b"\xff2", "clicks": [7, 8]},
            {"vector": [1.0, 2.0], "key_bytes": b"\xff1", "clicks": []},
        ]
        assert client.response(post("towers", client.request(ITEMS[1:], signature=signature)))[0]["clicks"] == []
        assert client.response(post("towers", client.request([], signature=signature))) == []

    def test_one_user_beside_many_candidates(self, post, towers, signature):
        client = Client(towers, "rank")
        body = client.request([{"words": ["tea"], "age": 0, "id": 1}, {"id": 2}], signature=signature)
        assert client.response(post("towers", body)) == [{"output": 5.0}, {"output": 50.0}]

    def test_a_model_of_format_1(self, post, signature):
        client = Client(GOLDEN / "format_1" / SPECS_FILE)
        body = client.request([{"color": "green", "price": {"amount": 1.25}, "tokens": [1, 2]}], signature=signature)
        assert client.response(post("format_1", body)) == [{"id": 1, "price": {"amount": 2.5}, "next": [2, 3]}]


def test_an_error_of_the_server_is_raised(post, towers):
    client = Client(towers, "item")
    with pytest.raises(InputError, match=r"(?s)the server answered with an error.*is not in \[0, 3\)"):
        client.response(post("towers", client.request([{"id": 9, "clicks": []}])))


def test_it_needs_one_file_and_no_heavy_library(towers, tmp_path, run_python):
    code = """
import sys
from parcelio.client import Client
print(Client(sys.argv[1], "user").request([{"words": ["tea"]}], signature="user_rows")[:30])
print(sorted({"tensorflow", "tfparcel", "pyarrow", "numpy"} & set(sys.modules)))
"""
    printed = run_python(code, shutil.copy(towers / SPECS_FILE, tmp_path / "specs.json"))
    assert printed.splitlines() == ['{"signature_name":"user_rows",', "[]"]


@pytest.fixture
def client_for(tmp_path):
    """That of a model which returns its input, without the cost of exporting one."""

    def make(spec):
        layout = layout_of(spec)
        fingerprint = row_fingerprint(spec).hex() if is_batch(layout) else None
        function = StoredFunction(
            {}, {}, signature_fields(layout, "input"), signature_fields(layout, "output"), fingerprint
        )
        write_specs_file(str(tmp_path / "specs.json"), SpecsFile({"serving_default": function}, {}), b"")
        return Client(tmp_path / "specs.json")

    return make


def renamed(named, old, new):
    return {new + key[len(old) :] if key.split(".")[0] == old else key: value for key, value in named.items()}


def records_in(body):
    return [base64.b64decode(row["b64"]) for row in json.loads(body)["inputs"]["rows"]]


@pytest.mark.parametrize("name", sorted(BATCHES.keys() - {"numbers", "number_columns", "quantized"}))
def test_rows_give_the_tensors_and_the_bytes_that_tensorflow_gives(client_for, name):
    batch = BATCHES[name]()
    client, tensors = client_for(tp.batch_spec_of(batch)), json.loads(tp.serving.to_rest_request(batch))["inputs"]
    rows = [
        renamed(row, "output", "input") for row in client.response({"outputs": renamed(tensors, "input", "output")})
    ]
    if name != "no_rows":  # where no row tells the width of a sparse field
        assert json.loads(client.request(rows))["inputs"] == tensors
    assert records_in(client.request(rows, signature="serving_rows")) == tp.serialize_rows(batch).numpy().tolist()


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.complex64, tf.uint16, tf.uint64, tf.qint8, tf.bool])
def test_rows_carry_every_dtype(client_for, dtype):
    numbers = np.random.default_rng(0).uniform(0, 100, [20, 3]).astype(np.float32)
    values = numbers if dtype.is_floating else numbers * 1j + 1 if dtype.is_complex else numbers.astype(int)
    values = values > 50 if dtype == tf.bool else values
    batch = {"x": tf.bitcast(values.astype(np.int8), dtype) if dtype.is_quantized else tf.cast(values, dtype)}
    body = client_for(tp.batch_spec_of(batch)).request([{"x": row} for row in values], signature="serving_rows")
    assert records_in(body) == tp.serialize_rows(batch).numpy().tolist()


def test_structured_rows_are_as_they_were_given(client_for):
    batch = BATCHES["structured"]()
    tensors = renamed(json.loads(tp.serving.to_rest_request(batch))["inputs"], "input", "output")
    assert client_for(tp.batch_spec_of(batch)).response({"outputs": tensors})[0] == {
        "id": 1,
        "tags": ["a"],
        "parts": [{"size": 1.5}, {"size": 2.5}],
    }


def test_fields_that_are_one_for_the_request(client_for):
    client = client_for({"k": tf.TensorSpec([], tf.int32), "bias": tf.TensorSpec([2]), "x": tf.TensorSpec([None])})
    rows = [{"k": 5, "bias": [1.0, 2.0], "x": x} for x in (0.0, 1.0, 2.0)]
    inputs = json.loads(client.request(rows))["inputs"]
    assert inputs == {"bias": [1.0, 2.0], "k": 5, "x": [0.0, 1.0, 2.0]}
    assert client.response({"outputs": inputs}) == rows
    with pytest.raises(InputError, match=r"\['k'\] is one for the whole request, but rows 0 and 1 differ"):
        client.request([rows[0], rows[1] | {"k": 6}])


SPEC = {
    "n": tf.TensorSpec([None], tf.int8),
    "user": {"v": tf.TensorSpec([None, 2]), "tags": tf.RaggedTensorSpec([None, None], tf.string)},
    "s": tf.SparseTensorSpec([None, 4], tf.int64),
}
GOOD = {"n": 1, "user": {"v": [1, 2], "tags": None}, "s": {"indices": [3, 1], "values": [30, 10]}}


def test_sparse_entries_are_put_in_order(client_for):
    inputs = json.loads(client_for(SPEC).request([GOOD]))["inputs"]
    assert (inputs["s.indices"], inputs["s.values"], inputs["s.dense_shape"]) == ([[0, 1], [0, 3]], [10, 30], [1, 4])


@pytest.mark.parametrize("signature", [None, "serving_rows"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 1.5}, r"row 1, \['n'\]: expected int8, found 1.5"),
        ({"n": True}, "expected int8, found True"),
        ({"n": "1"}, "expected int8, found '1'"),
        ({"n": None}, "expected int8, found None"),
        ({"n": [1]}, "expected int8, found a list"),
        ({"n": 128}, "128 does not fit int8"),
        ({"m": 1}, r"row 1: the model has no input \['m'\]"),
        ({"user": {"tags": []}}, r"row 1 lacks \['user'\]\['v'\]"),
        ({"user": 3}, r"\['user'\]: expected a dict"),
        ({"user": {"v": [1], "tags": []}}, "expected a list of 2 in dimension 1, found one of 1"),
        ({"user": {"v": [1, 1e39], "tags": []}}, "1e\\+39 does not fit float32"),
        ({"user": {"v": [1, 2], "tags": "tea"}}, "expected a list, found 'tea'"),
        ({"user": {"v": [1, 2], "tags": [1]}}, "expected a string, found 1"),
        ({"user": {"v": [1, 2], "tags": ["\ud800"]}}, "is not a valid string"),
        ({"s": [1] * 5}, r"outside the dense shape \[4\]"),
        ({"s": {"indices": [1, 1], "values": [1, 2]}}, "given twice"),
        ({"s": {"indices": [1], "values": []}}, "1 indices, but 0 values"),
        ({"s": {"indices": [-1], "values": [1]}}, "expected an index"),
    ],
)
def test_a_bad_row_is_named(client_for, change, message, signature):
    with pytest.raises(InputError, match=message):
        client_for(SPEC).request([GOOD, GOOD | change], signature=signature)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"a.values": [1], "a.row_splits": [0, 2], "b": [1]}, r"\['a'\]: row splits must rise"),
        ({"a.values": [1.5], "a.row_splits": [0, 1], "b": [1]}, "expected int64, found 1.5"),
        ({"a.values": [], "a.row_splits": [0, 0], "b": [1, 2]}, r"cut into rows: \['a'\] has 1 and \['b'\] has 2"),
        ({"a.values": [], "a.row_splits": [0], "b": 1}, "expected a list, found 1"),
        ({"b": [1]}, r"has the outputs \['b'\]"),
    ],
)
def test_a_bad_response_is_named(client_for, outputs, message):
    client = client_for({"a": tf.RaggedTensorSpec([None, None], tf.int64), "b": tf.TensorSpec([None], tf.int64)})
    with pytest.raises(InputError, match=message):
        client.response(json.dumps({"outputs": outputs}))


def test_wrong_arguments_and_files(towers, tmp_path, client_for):
    with pytest.raises(InputError, match="several functions, so name one: 'user', 'item', 'rank'"):
        Client(towers)
    with pytest.raises(InputError, match="no function 'users'"):
        Client(towers, "users")
    with pytest.raises(InputError, match="a list of dicts, not a dict"):
        Client(towers, "user").request(USERS[0])
    with pytest.raises(InputError, match="signature must be 'user' or 'user_rows'"):
        Client(towers, "user").request(USERS, signature="item")
    with pytest.raises(InputError, match="float16, which the REST API cannot carry. Use signature='serving_rows'"):
        client_for(tf.TensorSpec([None], tf.float16)).request([{"input": 1}])
    with pytest.raises(NotFoundError, match="tfparcel_specs.json"):
        Client(tmp_path)
    (tmp_path / "edited").write_text((towers / SPECS_FILE).read_text().replace("int64", "int32"))
    with pytest.raises(DataLossError, match="does not match its checksum"):
        Client(tmp_path / "edited", "user")


def random_sparse(seed):
    """A batch, and its rows in every form that a request takes."""
    rng = np.random.default_rng(seed)
    shape = [int(rng.integers(1, 14)), *map(int, rng.integers(1, 13, rng.integers(0, 3)))]
    mask = rng.random(shape) < 0.6
    if len(shape) == 2 and seed % 2:
        mask = np.sort(mask)[:, ::-1]
    batch = tf.sparse.from_dense(mask * rng.integers(1, 99, shape))
    indices, values, rows = batch.indices.numpy(), batch.values.numpy(), []
    for row in range(shape[0]):
        own = rng.permutation(np.flatnonzero(indices[:, 0] == row))
        within = indices[own, 1] if len(shape) == 2 and rng.random() < 0.5 else indices[own, 1:]
        rows.append({"indices": within.tolist() if seed % 3 else within, "values": values[own].tolist()})
        if len(shape) == 2 and seed % 2 and (row or seed % 4 == 1):
            rows[-1] = values[np.sort(own)].tolist() or None
        elif not row or rng.random() < 0.5:
            rows[-1]["dense_shape"] = shape[1:]
    return batch, rows


def test_sparse_rows_in_any_form_give_tensorflows_tensors_and_bytes(client_for):
    for seed in range(60):
        batch, rows = random_sparse(seed)
        sizes = batch.shape[1:] if seed % 4 < 2 else [None] * (len(batch.shape) - 1)
        client = client_for({"s": tf.SparseTensorSpec([None, *sizes], tf.int64)})
        rows, parts = [{"s": row} for row in rows], ("indices", "values", "dense_shape")
        tensors = {f"s.{part}": getattr(batch, part).numpy().tolist() for part in parts}
        assert json.loads(client.request(rows))["inputs"] == tensors
        expected = tp.serialize_rows({"s": batch}).numpy().tolist()
        header = len(b"PCL\x01") + 12  # with the fingerprint of the spec
        found = records_in(client.request(rows, signature="serving_rows"))
        assert [row[header:] for row in found] == [row[header:] for row in expected]
        parsed = client.response({"outputs": tensors})
        for spacing in ({}, {"indent": 4}, {"separators": (",", ":")}):
            assert client.response(json.dumps({"outputs": tensors}, **spacing).encode()) == parsed
        backwards = tensors | {name: tensors[name][::-1] for name in ("s.indices", "s.values")}
        again = json.loads(client.request(client.response({"outputs": backwards})))["inputs"]
        assert (again["s.indices"], again["s.values"]) == (tensors["s.indices"], tensors["s.values"])


@pytest.mark.parametrize("spacing", [{}, {"indent": 4}, {"separators": (",", ":")}])
def test_the_indices_of_lists_are_not_parsed_one_by_one(spacing):
    indices = [[1, 0], *([10, place] for place in range(12)), [11, 0]]
    text, found = cut_out_lists(json.dumps({"a.indices": indices, "b": [[1]], "c.indices": indices[:2]}, **spacing))
    tree = json.loads(text)
    assert {name: found.get(tree[name]) for name in ("a.indices", "c.indices")} == {
        "a.indices": ([1, 10, 11], [1, 12, 1]),
        "c.indices": ([1, 10], [1, 1]),
    }


def test_any_change_to_a_sparse_answer_is_read_as_json_reads_it(client_for):
    client = client_for({"s": tf.SparseTensorSpec([None, None], tf.int64)})
    outputs = {"s.indices": [[0, 0], [0, 1], [2, 0], [2, 1]], "s.values": [5, 6, 7, 8], "s.dense_shape": [3, 2]}
    text = json.dumps({"note": {"s.indices": [[0, 0], [1, 0]]}, "outputs": outputs})

    def outcome(read, body):
        try:
            return read(body)
        except InputError as error:
            return "not JSON" if "not JSON" in str(error) else str(error)
        except json.JSONDecodeError:
            return "not JSON"

    for whole in (text, json.dumps({"outputs": outputs})):
        for at, width, new in itertools.product(range(len(whole)), (0, 1), ["", *'013-. ,[]"}']):
            body = whole[:at] + new + whole[at + width :]
            assert outcome(client.response, body) == outcome(lambda each: client.response(json.loads(each)), body), body


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"indices": [5], "values": [1], "dense_shape": [5]}, r"an index is outside the dense shape \[5\]"),
        ({"indices": [0], "values": [1], "dense_shape": [5, 5]}, "expected an index of 1 numbers"),
        ({"indices": [True], "values": [1]}, "expected int64, found True"),
        ({"indices": [2**62], "values": [1]}, "expected an index"),
        ({"indices": [[2], [0], [2]], "values": [1, 2, 3]}, r"the index \[2\] is given twice"),
        ({"values": [1]}, "expected the keys"),
    ],
)
def test_a_bad_sparse_row_is_found_among_wider_ones(client_for, row, message):
    wide = {"s": {"indices": [7], "values": [1], "dense_shape": [9]}}
    with pytest.raises(InputError, match=rf"row 1, \['s'\]: {message}"):
        client_for({"s": tf.SparseTensorSpec([None, None], tf.int64)}).request([wide, {"s": row}, {"s": [1]}])


@pytest.mark.parametrize(
    ("item", "message"),
    [({}, r"row 1 lacks \['x'\]"), ({"n": 1, "m": 2}, r"row 1: the model has no input \['x'\]\[1\]\['m'\]")],
)
def test_a_bad_item_of_a_list_of_structs_is_named(client_for, item, message):
    items = tf.experimental.StructuredTensor.from_pyval([[{"n": 1}], [{"n": 2}, {"n": 3}]])
    with pytest.raises(InputError, match=message):
        client_for(tp.batch_spec_of({"x": items})).request([{"x": [{"n": 1}]}, {"x": [{"n": 2}, item]}])
