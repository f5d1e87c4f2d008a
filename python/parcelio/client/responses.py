"""The outputs of a signature as rows of plain values."""

import bisect
import contextlib
from collections.abc import Sequence
from typing import Any

from parcelio.client import columns, elements, rest
from parcelio.client.index_text import Lists, cut_out_lists
from parcelio.client.requests import keys_of, made_of_rows
from parcelio.client.specs_file import SignatureField
from parcelio.errors import InputError


def rows_of(body: str | bytes | dict[str, Any], fields: Sequence[SignatureField]) -> list[dict[str, Any]]:
    outputs = _outputs(body, fields)
    values = []
    for field in fields:
        with columns.at(f"the response's {field.path or 'output'}"):
            values.append(_READERS[field.kind](field, *(outputs[name] for name in field.tensors)))
    is_rows = made_of_rows(fields)
    counts = {len(value): field for field, value, counted in zip(fields, values, is_rows, strict=True) if counted}
    if len(counts) > 1:
        sizes = " and ".join(f"{field.path} has {count}" for count, field in counts.items())
        raise InputError(f"the response cannot be cut into rows: {sizes}")
    rows: list[dict[Any, Any]] = [{} for _ in range(next(iter(counts), 1))]
    found = zip(fields, keys_of(fields, "output"), values, is_rows, strict=True)
    # The shape of a StructuredTensor makes the dicts that its fields go into.
    for field, keys, value, counted in sorted(found, key=lambda each: (each[0].kind != "shape", len(each[1]))):
        whole = value[0] if field.shape and field.shape[0] == 1 else value
        with columns.at(f"the response's {field.path}"):
            _put(rows, keys, value if counted else [whole] * len(rows))
    has_lists = any(isinstance(key, int) for field in fields for key in field.keys)
    return list(map(_with_lists, rows)) if has_lists else rows


def _outputs(body: str | bytes | dict[str, Any], fields: Sequence[SignatureField]) -> dict[str, Any]:
    """The JSON value of each tensor, or `Lists` for indices that were found to be such without parsing them."""
    names = [name for field in fields for name in field.tensors]
    sparse = [field.tensors[0] for field in fields if field.kind == "sparse"]
    if sparse and isinstance(body, str | bytes):
        with contextlib.suppress(UnicodeDecodeError, InputError):  # which the whole text gives again, with its place
            text, found = cut_out_lists(body if isinstance(body, str) else body.decode())
            outputs = rest.outputs_of(text, names)
            lists = {name: found.pop(outputs[name], None) for name in sparse if isinstance(outputs[name], int)}
            if not found and all(lists.values()):
                return outputs | lists
    return rest.outputs_of(body, names)


def _dense(field: SignatureField, tensor: Any) -> Any:
    return _checked(tensor, field.dtype, field.shape)


def _ragged(field: SignatureField, values: Any, *all_splits: Any) -> Any:
    inner = None if field.shape is None else [None, *field.shape[field.ragged_rank + 1 :]]
    return _partitioned(columns.as_list(_checked(values, field.dtype, inner)), all_splits)


def _shape(field: SignatureField, *tensors: Any) -> Any:
    def dicts(shape: Sequence[int]) -> Any:
        return [dicts(shape[1:]) if shape[1:] else {} for _ in range(shape[0])] if shape else {}

    return _partitioned(dicts(_checked(tensors[-1], "int64", [None])), tensors[:-1])


def _sparse(field: SignatureField, indices: Any, values: Any, dense_shape: Any) -> Any:
    """Lists, where only the entries set the width and each row's entries are its first places. Otherwise dicts."""
    shape = _checked(dense_shape, "int64", [None if field.shape is None else len(field.shape)])
    values, is_open = _checked(values, field.dtype, [None]), (field.shape or [])[1:] == [None]
    if isinstance(indices, Lists):
        splits = columns.splits_of(indices.lengths)
        if is_open and splits[-1] == len(values) and indices.rows[-1] < shape[0] and max(indices.lengths) <= shape[1]:
            lists = dict(zip(indices.rows, columns.cut(values, splits), strict=True))
            return [lists.get(row) or [] for row in range(shape[0])]
        indices = [(row, place) for row, length in zip(*indices, strict=True) for place in range(length)]
    (count, rank), numbers = _flattened(indices, "int64", [None, len(shape)])
    axes = [numbers[axis::rank] for axis in range(rank)]
    if count != len(values):
        raise InputError(f"there are {count} indices, but {len(values)} values")
    if count and any(min(axis) < 0 or max(axis) >= size for axis, size in zip(axes, shape, strict=True)):
        raise InputError(f"an index is outside the dense shape {shape}")
    if not shape:
        return {"indices": [[] for _ in values], "values": values, "dense_shape": shape}
    if axes[0] != sorted(axes[0]):
        order = sorted(range(count), key=axes[0].__getitem__)
        values, *axes = (list(map(each.__getitem__, order)) for each in (values, *axes))
    splits = [bisect.bisect_left(axes[0], row) for row in range(shape[0] + 1)]
    if is_open:
        places = list(range(min(count, shape[1])))
        if all(own == places[: len(own)] for own in columns.cut(axes[1], splits)):
            return columns.cut(values, splits)
    within = list(map(list, zip(*axes[1:], strict=True))) or [[] for _ in values]
    rows = zip(columns.cut(within, splits), columns.cut(values, splits), strict=True)
    return [{"indices": own, "values": entries, "dense_shape": shape[1:]} for own, entries in rows]


_READERS: dict[str, Any] = {"dense": _dense, "ragged": _ragged, "shape": _shape, "sparse": _sparse}


def _checked(tensor: Any, dtype: str, shape: Sequence[int | None] | None) -> Any:
    """A tensor's nested lists, with base64 as bytes."""
    sizes, values = _flattened(tensor, dtype, shape)
    return columns.reshaped(values, sizes) if sizes else values[0]


def _flattened(tensor: Any, dtype: str, shape: Sequence[int | None] | None) -> tuple[list[int], list[Any]]:
    """A tensor's shape and its elements."""
    sizes: list[int] = []
    items = [tensor]
    for size in [None] * columns.depth_of(tensor) if shape is None else shape:
        found, items = columns.unnested(items)
        lengths = {*found, *([] if size is None else [size])}
        if len(lengths) > 1:
            raise InputError(f"dimension {len(sizes)} has the sizes {sorted(lengths)}")
        sizes.append(next(iter(lengths), 0))
    return sizes, elements.checked(items, dtype)


def _partitioned(items: Any, all_splits: Sequence[Any]) -> Any:
    for tensor in reversed(all_splits):
        splits = _checked(tensor, "int64", [None])
        if splits[:1] != [0] or splits[-1] != len(items) or splits != sorted(splits):
            raise InputError(f"row splits must rise from 0 to the number of items, {len(items)}")
        items = columns.cut(items, splits)
    return items


def _put(nodes: list[Any], keys: Sequence[str | int], values: Any) -> None:
    """Gives each node its value. The nodes are all dicts, or all lists of the items of a StructuredTensor."""
    if nodes and isinstance(nodes[0], list):
        lengths, items = columns.unnested(nodes)
        if elements.types_of(values) != {list} or list(map(len, values)) != lengths:
            raise InputError("it lacks the shape of its StructuredTensor")
        _put(items, keys, columns.unnested(values)[1])
    elif len(keys) > 1:
        _put([node.setdefault(keys[0], {}) for node in nodes], keys[1:], values)
    elif keys:
        key = keys[0]
        for node, value in zip(nodes, values, strict=True):
            node[key] = value


def _with_lists(node: Any) -> Any:
    """A dict whose keys are positions becomes the list that it stands for."""
    if not isinstance(node, dict):
        return node
    children = {key: _with_lists(child) for key, child in node.items()}
    if children and all(isinstance(key, int) for key in children):
        return [children.get(position) for position in range(max(children) + 1)]
    return children
