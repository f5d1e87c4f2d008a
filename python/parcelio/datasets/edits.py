"""Partitions to put into a dataset and to drop from it, and the contents that result."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from parcelio.datasets.info import Form, Partition, Shard, StoredColumn, inner_dims_of
from parcelio.datasets.manifest import Contents, as_stored
from parcelio.errors import InputError
from parcelio.schema import Schema, joined

if TYPE_CHECKING:
    import numpy as np


@dataclasses.dataclass(frozen=True)
class Rows:
    """The shards of a new partition, in order."""

    shards: Sequence[Shard]
    schema: Schema
    fingerprint: int
    compression: str | None = None
    metadata: Mapping[str, Any] | None = None
    taken: "np.ndarray | None" = None  # for each row of a job's input, whether it is among these. None if all are


@dataclasses.dataclass
class Edits:
    """The partitions that one commit puts and drops."""

    puts: dict[str, Rows] = dataclasses.field(default_factory=dict)
    drops: set[str] = dataclasses.field(default_factory=set)

    def put(self, name: str, rows: Rows) -> None:
        self.puts[name] = rows

    def drop(self, name: str) -> None:
        self.puts.pop(name, None)
        self.drops.add(name)

    def kept(self, base: Contents | None) -> dict[str, Partition]:
        partitions = base.partitions if base else {}
        return {name: each for name, each in partitions.items() if name not in self.drops and name not in self.puts}

    def apply(self, base: Contents | None, path: str) -> Contents | None:
        """None if there is no base, and nothing to put. Columns that only the replaced rows had go with them."""
        contents = base and dataclasses.replace(base, partitions=self.kept(base))
        for name, rows in self.puts.items():
            contents = with_partition(contents, name, dataclasses.replace(rows, schema=rows.schema.numbered()), path)
        return contents


def with_partition(base: Contents | None, name: str, rows: Rows, path: str) -> Contents:
    """`base`, which is of the dataset at `path`, with that partition added or replaced."""
    kept = {other: each for other, each in base.partitions.items() if other != name} if base else {}
    schema, forms = rows.schema, []
    if base and kept:
        older = {column for form in base.forms for column in form.columns}
        schema = joined(base.schema, rows.schema, f"the partition {name!r} of {path}", older=older)
        forms = list(base.forms)
    ids = {field.path: field.id for field in schema}
    form = Form(rows.fingerprint, tuple(StoredColumn(ids[each.path], each.kind, each.dtype) for each in rows.schema))
    partition = partition_of(rows.shards, form, forms, rows.compression, as_stored(rows.metadata))
    contents = Contents(schema, forms, kept | {name: partition}, rows.compression, partition.metadata)
    _check_inner_dims(contents)
    return contents


def partition_of(
    shards: Sequence[Shard], form: Form, forms: list[Form], compression: str | None, metadata: dict[str, Any]
) -> Partition:
    """New shards as a partition. Their `form` is added to `forms` unless it is there."""
    if form not in forms:
        forms.append(form)
    facts: dict[str, Any] = {"form": forms.index(form), "compression": compression}
    return Partition(tuple(dataclasses.replace(shard, **facts) for shard in shards), metadata)


def _check_inner_dims(contents: Contents) -> None:
    """Any rows may meet in a batch when they are read."""
    first: dict[str, list[int]] = {}
    for shard in {(shard.form, shard.inner_dims): shard for shard in contents.shards}.values():
        for path, dims in inner_dims_of(contents.schema, contents.forms[shard.form], shard).items():
            if first.setdefault(path, dims) != dims:
                raise InputError(
                    f"the inner dimensions of {path or 'the batch'} are {first[path]} in some batches and {dims} in "
                    "others; store dimensions that vary as ragged ones"
                )
