"""Which rows and columns to read, as the plan that tf_ops/core/shards/plan.cc takes."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from parcelio import _native
from parcelio.datasets.info import DatasetInfo, Form, inner_dims_of
from parcelio.errors import InputError
from parcelio.schema import Column, Field, Schema, joined
from parcelio.schema.field import column_keys
from parcelio.store import manifest

# The default window holds this many stored bytes, within these numbers of rows.
_WINDOW_BYTES = 64 << 20
_LEAST_WINDOW_ROWS, _MOST_WINDOW_ROWS = 1 << 17, 1 << 20
# Below the reader's own limit, so that large rows too come in windows of equal size.
_MOST_WINDOW_BYTES = 200 << 20
# The default that a checkpoint of format 1 was made with.
_RELEASED_WINDOW_ROWS = 1 << 15


def check_numbers(batch_size: Any = 1, num_shards: Any = 1, shard_index: Any = 0, shuffle_window: Any = None) -> None:
    counts = {"batch_size": batch_size, "num_shards": num_shards}
    for name, number in (counts if shuffle_window is None else counts | {"shuffle_window": shuffle_window}).items():
        if not isinstance(number, numbers.Integral) or not 1 <= int(number) < 2**62:
            raise InputError(f"{name} must be a whole number of at least 1, but is {number!r}")
    if not isinstance(shard_index, numbers.Integral) or not 0 <= int(shard_index) < num_shards:
        raise InputError(f"shard_index must be from 0 to {num_shards - 1}, but is {shard_index!r}")


def schema_of_all(
    infos: Sequence[DatasetInfo], columns: Sequence[Column] | None, defaults: Mapping[Column, Any] | None = None
) -> Schema:
    """The schema under which those columns of the datasets are read as one."""
    schemas = [info.schema for info in infos]
    if defaults:
        from parcelio.schema.defaults import with_defaults

        absent = {column for column in defaults if not any(schema.has(column) for schema in schemas)}
        schemas = [
            with_defaults(schema, {name: defaults[name] for name in defaults if name in absent or schema.has(name)})
            for schema in schemas
        ]
    if len(schemas) == 1:
        return schemas[0].select(columns)
    found, *others = (schema.select(columns, lenient=True) for schema in schemas)
    for info, schema in zip(infos[1:], others, strict=True):
        found = joined(found, schema, f"{info.path}, compared with {infos[0].path},")
    known = {field.keys[:size] for field in found for size in range(len(field.keys) + 1)}
    if columns is not None and (unknown := [keys for keys in column_keys(columns) if keys not in known]):
        schemas[0].select(unknown)  # so that the error lists all the columns
    return found.select(columns)


def plan_of(
    infos: Sequence[DatasetInfo],
    schema: Schema,
    rows: range | None = None,
    *,
    num_shards: int = 1,
    shard_index: int = 0,
    shuffle: bool = False,
    shuffle_window: int | None = None,
) -> bytes:
    """Reads the fields of `schema`, in a stretch of the rows or in one of `num_shards` shares of them."""
    total, num_shards, shard_index = sum(info.rows for info in infos), int(num_shards), int(shard_index)
    if rows is None:
        rows = range(total * shard_index // num_shards, total * (shard_index + 1) // num_shards)
    inner_dims: dict[str, list[int]] = {}
    if any(field.default is not None and None in field.inner_shape for field in schema):
        inner_dims = _stored_inner_dims(infos)
    forms: list[dict[str, Any]] = []
    shards = []
    for version, info in enumerate(infos):
        for shard in info.shards:
            facts = [shard.size, shard.rows, shard.blocks, shard.checksum]
            listed = {"path": shard.path, "compression": shard.compression or "", "facts": facts}
            shards.append(listed | {"form": len(forms) + shard.form, "version": version})
        forms += [_form(info, form, schema, inner_dims) for form in info.forms]
    window = int(shuffle_window or _default_window(total, sum(info.size for info in infos)))
    plan = {
        "forms": forms,
        "versions": list(map(_version, infos)),
        "shards": shards,
        "start": rows.start if rows else 0,
        "stop": rows.stop if rows else 0,
        "hands": num_shards if shuffle else 1,
        "window_rows": window if shuffle else 0,
        "scattered_window_rows": int(shuffle_window or _RELEASED_WINDOW_ROWS),
    }
    return _native.to_json(plan)


def _default_window(rows: int, size: int) -> int:
    """It goes by all columns, so that the order of the rows does not depend on which ones are read."""
    window = min(max(_WINDOW_BYTES * rows // max(size, 1), _LEAST_WINDOW_ROWS), _MOST_WINDOW_ROWS)
    return max(min(window, _MOST_WINDOW_BYTES * rows // max(size, 1)), 1)


def _version(info: DatasetInfo) -> dict[str, str]:
    return {
        "manifest": f"{info.directory}/{manifest.NAME}",
        "pruned": f"version {info.version} of {info.path} was purged or pruned while it was being read. To keep a "
        "version for longer than its readers do, tag it (tfparcel tag)",
    }


def _stored_inner_dims(infos: Sequence[DatasetInfo]) -> dict[str, list[int]]:
    """For each field that a shard has, the sizes that the schema may leave open."""
    found: dict[str, list[int]] = {}
    for info in infos:
        for form, shard in {shard.form: shard for shard in info.shards}.items():
            found |= inner_dims_of(info.schema, info.forms[form], shard)
    return found


def _form(info: DatasetInfo, form: Form, schema: Schema, inner_dims: dict[str, list[int]]) -> dict[str, Any]:
    own = {field.path: field for field in info.schema}
    positions = {column.id: position for position, column in enumerate(form.columns)}
    columns: list[Any] = []
    for field in schema:
        position = positions.get(own[field.path].id) if field.path in own else None
        if position is None:
            sizes = inner_dims.get(field.path, [size or 0 for size in field.inner_shape])
            columns.append(_absent(field, own.get(field.path, field), sizes))
        elif (stored := form.columns[position]).kind == field.kind and stored.dtype == field.dtype:
            columns.append(position)
        else:
            columns.append({"position": position, "dtype": stored.dtype, "scalar": stored.kind != field.kind})
    signed = form.fingerprint - (form.fingerprint >> 63 << 64)
    return {"fingerprint": signed, "stored_columns": len(form.columns), "columns": columns}


def _absent(field: Field, own: Field, inner_dims: list[int]) -> dict[str, Any]:
    """A dataset's own default comes before that of the others in a list."""
    if field.kind == "sparse":
        return {"inner_dims": [size or 0 for size in field.shape[1:]], "fill": ""}
    if not own.default:
        return {"inner_dims": inner_dims, "fill": ""}
    from parcelio.schema.defaults import row_bytes

    return {"inner_dims": inner_dims, "fill": row_bytes(own.default, field.dtype, inner_dims).hex()}
