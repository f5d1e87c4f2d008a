"""Rows of plain values as the inputs of a signature."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from parcelio.client import columns, elements, rest
from parcelio.client.sparse import SparseColumn
from parcelio.client.specs_file import SignatureField
from parcelio.errors import InputError

_ROW_HEADER = b"PCL\x01" + bytes(4)
# The keys that lead to fields, as nested dicts. A field itself is None.
_Tree = dict[Any, "_Tree | None"]


class _Absent:
    """The value of a key that a row lacks."""


_ABSENT: Any = _Absent()


def keys_of(fields: Sequence[SignatureField], root: str) -> list[list[str | int]]:
    """Those that lead to each field in a row. A row is a dict, so a value that is none goes under the key `root`."""
    all_keys = [
        field.keys[:-1] if field.kind == "shape" and field.keys[-1:] == ["_shape"] else field.keys for field in fields
    ]
    is_dict = all(
        isinstance(keys[0], str) if keys else field.kind == "shape" and len(field.shape or ()) <= 1
        for field, keys in zip(fields, all_keys, strict=True)
    )
    return all_keys if is_dict else [[root, *keys] for keys in all_keys]


def made_of_rows(fields: Sequence[SignatureField]) -> list[bool]:
    """A field whose first dimension is fixed, or that has none, is one for the whole request, unless all are alike."""
    free = [field.shape is None or field.shape[:1] == [None] for field in fields]
    if any(free):
        return free
    sizes = {field.shape[0] for field in fields if field.shape}
    return [bool(field.shape) and len(sizes) == 1 for field in fields]


class Requests:
    """Makes the inputs of one function."""

    def __init__(self, fields: Sequence[SignatureField]) -> None:
        self._fields = fields
        self._is_rows = made_of_rows(fields)
        self._keys = keys_of(fields, "input")
        self._tree: _Tree = {}
        for field, keys in zip(fields, self._keys, strict=True):
            node: Any = self._tree
            for key in keys[:-1]:
                node = node.setdefault(key, {})
            if keys:
                node.setdefault(keys[-1], {} if field.kind == "shape" else None)

    def tensors(self, rows: Sequence[Any], rows_signature: str) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for field, is_rows, values in zip(self._fields, self._is_rows, self._values(rows), strict=True):
            rest.require_json_dtype(field.path or "the input", field.dtype, rows_signature)
            if is_rows:
                tensors = _column_of(field, values).tensors()
            elif not field.shape:
                if field.kind != "dense":
                    raise InputError(f"{field.path} is {field.kind} and has no dimension, so no row can hold it")
                tensors = _column_of(dataclasses.replace(field, shape=[1]), values[:1]).tensors()[0]
            else:
                tensors = _column_of(field, _rows_of_shared(field, values[0])).tensors()
            inputs.update(zip(field.tensors, tensors, strict=True))
        return inputs

    def records(self, rows: Sequence[Any], fingerprint: bytes) -> list[bytes]:
        """The strings that `serialize_rows` gives. A field of the size 1 is repeated in each."""
        parts = [[_ROW_HEADER + fingerprint] * len(rows)]
        for field, is_rows, values in zip(self._fields, self._is_rows, self._values(rows), strict=True):
            if not is_rows and field.shape and field.shape[0] != 1:
                raise InputError(f"{field.path} is not made of rows, so the request needs the signature for tensors")
            parts += _column_of(field, values).record_parts()
        return list(map(b"".join, zip(*parts, strict=True)))

    def _values(self, rows: Sequence[Any]) -> list[Sequence[Any]]:
        """For each field, its value in each row."""
        are_plain = elements.types_of(rows) <= {dict} and _are_known_dicts(rows, self._tree)
        for number, row in enumerate(() if are_plain else rows):
            with columns.at(f"row {number}"):
                if not isinstance(row, Mapping):
                    raise InputError(f"expected a dict, found {elements.described(row)}")
                _refuse_unknown_keys(row, self._tree, "")
        all_values = []
        for field, is_rows, keys in zip(self._fields, self._is_rows, self._keys, strict=True):
            values = _find_in_each(rows, keys)
            if not is_rows:
                values = [_shared(field, values)] * len(rows)
            elif field.shape and field.shape[0] not in (None, len(rows)):
                raise InputError(f"the model takes {field.shape[0]} rows at a time, but there are {len(rows)}")
            if field.default is not None:
                values = [field.default if value is None or value is _ABSENT else value for value in values]
            if _Absent in elements.types_of(values):
                number = list(map(type, values)).index(_Absent)
                raise InputError(f"row {number} lacks {field.path or repr(keys[0])}, which has no default")
            all_values.append(values)
        return all_values


def _column_of(field: SignatureField, values: Sequence[Any]) -> columns.NestedColumn | SparseColumn:
    """`values` has one entry for each row."""
    return SparseColumn(field, values) if field.kind == "sparse" else columns.NestedColumn(field, values)


def _find_in_each(nodes: Sequence[Any], keys: Sequence[str | int]) -> Sequence[Any]:
    while keys and elements.types_of(nodes) == {dict}:
        key, *keys = keys
        nodes = [node.get(key, _ABSENT) for node in nodes]
    if keys and isinstance(keys[0], str) and elements.types_of(nodes) == {list}:  # the items of StructuredTensors
        lengths, items = columns.unnested(nodes)
        if _Absent not in elements.types_of(found := _find_in_each(items, keys)):
            return columns.cut(found, columns.splits_of(lengths))
    return [_find(node, keys) for node in nodes] if keys else nodes


def _are_known_dicts(nodes: Sequence[Any], tree: _Tree) -> bool:
    """Whether all are plain dicts, or lists of such, with no unknown key at any depth. If not, each needs a look."""
    if elements.types_of(nodes) == {list} and all(isinstance(key, str) for key in tree):
        return _are_known_dicts(columns.unnested(nodes)[1], tree)
    return (
        elements.types_of(nodes) <= {dict}
        and set().union(*nodes) <= tree.keys()
        and all(
            _are_known_dicts([node[key] for node in nodes if key in node], below)
            for key, below in tree.items()
            if below is not None
        )
    )


def _find(node: Any, keys: Sequence[str | int]) -> Any:
    for depth, key in enumerate(keys):
        if isinstance(node, Mapping):
            node = node.get(key, _ABSENT)
        elif not isinstance(node, list | tuple):
            return _ABSENT
        elif isinstance(key, int):
            node = node[key] if key < len(node) else _ABSENT
        else:  # the items of a StructuredTensor
            found = [_find(item, keys[depth:]) for item in node]
            return _ABSENT if any(value is _ABSENT for value in found) else found
    return node


def _refuse_unknown_keys(node: Any, tree: _Tree, path: str) -> None:
    if isinstance(node, Mapping):
        children = list(node.items())
    elif not isinstance(node, list | tuple):
        raise InputError(f"{path}: expected a dict with the keys {list(tree)}, found {elements.described(node)}")
    elif any(isinstance(key, int) for key in tree):
        children = list(enumerate(node))
    else:
        for position, item in enumerate(node):
            _refuse_unknown_keys(item, tree, f"{path}[{position}]")
        return
    for key, child in children:
        if key not in tree and child is not None:
            raise InputError(f"the model has no input {path}[{key!r}]; the keys there are {list(tree)}")
        if child is not None and (below := tree[key]) is not None:
            _refuse_unknown_keys(child, below, f"{path}[{key!r}]")


def _shared(field: SignatureField, values: Sequence[Any]) -> Any:
    """The value of a field that is one for the whole request. Any row may give it, and those that do must agree."""
    if not values:
        raise InputError(f"there are no rows to take {field.path} from")
    given = [(number, elements.plain(value)) for number, value in enumerate(values) if value is not _ABSENT]
    for number, value in given[1:]:
        if value != given[0][1] and repr(value) != repr(given[0][1]):  # NaN equals nothing
            raise InputError(f"{field.path} is one for the whole request, but rows {given[0][0]} and {number} differ")
    return given[0][1] if given else _ABSENT


def _rows_of_shared(field: SignatureField, value: Any) -> Sequence[Any]:
    """Of the size 1, the value is the field's one row. Of any other size, it is the whole field."""
    size = field.shape and field.shape[0]
    if size == 1:
        return [value]
    with columns.at(field.path):
        if len(rows := columns.as_list(value)) != size:
            raise InputError(f"expected a list of {size}, found one of {len(rows)}")
    return rows
