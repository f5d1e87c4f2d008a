"""Makes and edits the JSON of specs, for the plain cases: dicts, and dense, ragged and sparse leaves."""

import json
from collections.abc import Mapping
from typing import Any

from parcelio.schema.field import Field

# A StructuredValue, as `json.loads` gives it.
Tree = dict[str, Any]

_PROTO_NAMES = {"float16": "DT_HALF", "float32": "DT_FLOAT", "float64": "DT_DOUBLE"}
_SPARSE = "SPARSE_TENSOR_SPEC"


def text_of(tree: Tree) -> str:
    """As `tfparcel.spec_to_json` writes it."""
    return json.dumps(tree, separators=(",", ":"), ensure_ascii=False, check_circular=False)


def entries_of(tree: Tree) -> dict[str, Tree] | None:
    """The items of a dict, or None if `tree` is no dict."""
    return tree["dict_value"].get("fields", {}) if "dict_value" in tree else None


def dict_of(entries: Mapping[str, Tree]) -> Tree:
    return {"dict_value": {"fields": dict(sorted(entries.items()))} if entries else {}}


def tuple_of(items: list[Tree]) -> Tree:
    return {"tuple_value": {"values": items}}


def leaf_of(field: Field) -> Tree:
    shape = {"dim": [{} if size == 0 else {"size": str(size or -1)} for size in field.shape]}
    if field.kind == "dense":
        return {"tensor_spec_value": {"shape": shape, "dtype": _proto_name(field.dtype)}}
    state: list[Tree] = [{"tensor_shape_value": shape}, {"tensor_dtype_value": _proto_name(field.dtype)}]
    if field.kind == "sparse":
        return _type_spec(_SPARSE, state, "SparseTensorSpec", 3)
    state += {"int64_value": str(field.ragged_rank)}, {"tensor_dtype_value": _proto_name(field.splits_dtype)}
    return _type_spec("RAGGED_TENSOR_SPEC", state, "RaggedTensorSpec", field.ragged_rank + 1)


def _proto_name(dtype: str) -> str:
    return _PROTO_NAMES.get(dtype) or f"DT_{dtype.upper()}"


def _type_spec(kind: str, state: list[Tree], name: str, components: int) -> Tree:
    spec = {"type_spec_class": kind, "type_state": tuple_of(state), "type_spec_class_name": name}
    return {"type_spec_value": spec | {"num_flat_components": components}}


def without_sparse_sizes(node: Any, in_sparse: bool = False) -> Any:
    """Batches of one sparse feature differ in their dense shape, and each row keeps its own."""
    if isinstance(node, list):
        return [without_sparse_sizes(item, in_sparse) for item in node]
    if not isinstance(node, dict):
        return node
    if in_sparse and "dim" in node:
        return {"dim": [{"size": "-1"}] * len(node["dim"])}
    in_sparse = in_sparse or node.get("type_spec_class") == _SPARSE
    return {key: without_sparse_sizes(item, in_sparse) for key, item in node.items()}


def with_common_sizes(first: Any, second: Any) -> Any:
    """`first`, with each dimension unknown in which the compatible `second` differs."""
    if first == second or type(first) is not type(second) or not isinstance(first, list | dict):
        return first
    if isinstance(first, list):
        return [*map(with_common_sizes, first, second), *first[len(second) :]]
    if isinstance(first.get("dim"), list) and isinstance(second.get("dim"), list):
        pairs = zip(first["dim"], second["dim"], strict=True)
        return {"dim": [one if one == other else {"size": "-1"} for one, other in pairs]}
    return {key: with_common_sizes(item, second.get(key)) for key, item in first.items()}
