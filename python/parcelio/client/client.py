"""The client of one function of an exported model."""

from collections.abc import Iterable, Mapping
from typing import Any

from parcelio import fs
from parcelio.client import names, responses, rest
from parcelio.client.requests import Requests
from parcelio.client.specs_file import SPECS_FILE, read_specs_file
from parcelio.errors import InputError, NotFoundError


class Client:
    """Makes the bodies of requests to TensorFlow Serving's REST API, and reads its answers. It sends nothing itself.

    Args:
      model: the directory that `tfparcel.export` wrote, or a copy of its assets.extra/tfparcel_specs.json.
      function: which function to call, of a model that has several.
    """

    def __init__(self, model: fs.Path, function: str | None = None) -> None:
        path = fs.normalize(model)
        if fs.is_directory(path):
            path = f"{path}/{SPECS_FILE}"
        if not fs.is_file(path):
            raise NotFoundError(f"there is no {path}; tfparcel.export writes that file with each model")
        functions = read_specs_file(path).functions
        self.function = names.chosen_function(functions, function)
        stored = functions[self.function]
        if stored.inputs is None or stored.outputs is None:
            from parcelio.client.format_1 import with_ports  # which loads the native library

            stored = with_ports(stored)
        self._signatures = names.signature_names(self.function)
        self._requests, self._outputs = Requests(stored.inputs or ()), stored.outputs or ()
        self._fingerprint = stored.row_fingerprint

    def request(self, rows: Iterable[Mapping[str, Any]], *, signature: str | None = None) -> str:
        """The body to post to `/v1/models/NAME:predict`. Each row is checked against the model's spec.

        Args:
          rows: dicts of numbers, strings, bytes, and lists and dicts of those.
          signature: "serving_default" for named tensors, which is the default, or "serving_rows" for one string a
            row. For a function called `user`, they may also be given as "user" and "user_rows".
        """
        if isinstance(rows, Mapping | str | bytes) or not isinstance(rows, Iterable):
            raise InputError(f"rows must be a list of dicts, not a {type(rows).__name__}")
        own = self._signatures
        if signature in (None, names.DEFAULT, own.tensors):
            return rest.request_body(own.tensors, self._requests.tensors(list(rows), own.rows))
        if signature not in (names.ROWS, own.rows):
            raise InputError(f"signature must be {own.tensors!r} or {own.rows!r}, but is {signature!r}")
        if self._fingerprint is None:
            raise InputError(f"the specs file describes no signature {own.rows!r}; use {own.tensors!r}")
        records = self._requests.records(list(rows), bytes.fromhex(self._fingerprint))
        return rest.request_body(own.rows, {names.ROWS_INPUT: rest.encoded_bytes(records)})

    def response(self, body: str | bytes | dict[str, Any]) -> list[dict[str, Any]]:
        """The rows in a server's answer, which is text or parsed JSON. An answer that holds an error raises it."""
        return responses.rows_of(body, self._outputs)
