"""The rules of TensorFlow Serving's REST API."""

import base64
import binascii
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from parcelio.client.specs_file import SignatureField
from parcelio.errors import InputError

_JSON_DTYPES = frozenset(
    {"bool", "string", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"}
)
_BINARY_SUFFIX = "_bytes"
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Encoded(NamedTuple):
    """A tensor that is JSON already."""

    text: str


def request_body(signature: str, inputs: dict[str, Any]) -> str:
    """In the columnar form, since row splits and indices have no entry for each row."""
    if not any(isinstance(tensor, Encoded) for tensor in inputs.values()):
        return _encode({"signature_name": signature, "inputs": inputs})
    members = (
        f"{_encode(name)}:{one.text if isinstance(one, Encoded) else _encode(one)}" for name, one in inputs.items()
    )
    return f'{{"signature_name":{_encode(signature)},"inputs":{{{",".join(members)}}}}}'


def require_json_dtype(name: str, dtype: str, rows_signature: str) -> None:
    if dtype not in _JSON_DTYPES:
        raise InputError(f"{name} is {dtype}, which the REST API cannot carry. Use signature={rows_signature!r}")


def unwritable(outputs: Sequence[SignatureField]) -> list[str]:
    """Says of each output that a server cannot put in JSON why not, and what to do."""
    problems = []
    for field in outputs:
        place = f"the output {field.path}".rstrip()
        is_binary = field.dtype == "string" and any(str(key).endswith(_BINARY_SUFFIX) for key in field.keys[-1:])
        if field.dtype not in _JSON_DTYPES:
            problems.append(f"{place} is {field.dtype}, which its JSON lacks. Cast it")
        elif is_binary and field.kind != "dense":
            problems.append(
                f"{place} is {field.kind}, so the name of its values does not end in {_BINARY_SUFFIX}, and bytes that "
                "are not UTF-8 would break the JSON. Apply tf.io.encode_base64 to its values, and rename it"
            )
    return problems


def outputs_of(body: str | bytes | dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The JSON value of each output in a server's answer. The server leaves out the name of an only output."""
    try:
        response = body if isinstance(body, dict) else json.loads(body)
    except UnicodeDecodeError as error:
        raise InputError(
            f"the response is not JSON: {error}. A server writes bytes as base64 only for a dense output whose name "
            f"ends in {_BINARY_SUFFIX}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the response is not JSON: {error}") from None
    if isinstance(response, dict) and "error" in response:
        raise InputError(f"the server answered with an error: {response['error']}")
    if not isinstance(response, dict) or not response.keys() & {"outputs", "predictions"}:
        raise InputError("the response has neither 'outputs' nor 'predictions'")
    if "outputs" in response:
        outputs = response["outputs"]
        named = outputs if isinstance(outputs, dict) and not is_base64(outputs) else {names[0]: outputs}
        require_names(named, names)
        return named
    rows = response["predictions"]
    if len(names) == 1:
        return {names[0]: rows}
    if not isinstance(rows, list) or not all(isinstance(row, dict) and row.keys() == set(names) for row in rows):
        raise InputError(f"each of the response's 'predictions' must have the outputs {list(names)}")
    return {name: [row[name] for row in rows] for name in names}


def require_names(outputs: Any, names: Sequence[str]) -> None:
    if set(outputs) != set(names):
        raise InputError(f"the response has the outputs {sorted(outputs)}, but the spec describes {sorted(names)}")


def string_to_json(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return base64_of(value)


def string_from_json(cell: Any) -> bytes:
    if isinstance(cell, str):
        return cell.encode()
    if not is_base64(cell):
        raise InputError('it holds an object that is not {"b64": ...}')
    return base64.b64decode(cell["b64"], validate=True)


def base64_of(value: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(value).decode()}


def encoded_bytes(values: Sequence[bytes]) -> Encoded:
    """A vector of what `base64_of` gives. Base64 needs no escapes."""
    joined = b'"},{"b64":"'.join([binascii.b2a_base64(value, newline=False) for value in values]).decode()
    return Encoded(f'[{{"b64":"{joined}"}}]' if values else "[]")


def is_base64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"} and isinstance(value["b64"], str)
