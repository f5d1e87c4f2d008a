"""Carries structured TensorFlow values across boundaries with their TypeSpec, and checks it at each one."""

__version__ = "0.2.0"

import importlib
from typing import TYPE_CHECKING, Any

import parcelio

# Both distributions install the package `parcelio`, and pip lets the later one win.
if parcelio.__version__ != __version__:
    raise ImportError(
        f"The parcelio that tfparcel {__version__} came with was overwritten by parcelio {parcelio.__version__}. "
        "Run `pip uninstall parcelio tfparcel`, and install tfparcel again."
    )

from parcelio import _lazy
from tfparcel import filesystem as _filesystem
from tfparcel.specs import (
    Difference,
    batch_spec_of,
    diff,
    row_spec_of,
    spec_from_json,
    spec_from_proto,
    spec_of,
    spec_to_json,
    spec_to_proto,
)
from tfparcel.values import describe, pack, pack_rows, parse, parse_rows, serialize, serialize_rows, unpack, unpack_rows

if TYPE_CHECKING:
    from tfparcel.arrow import from_arrow, to_arrow
    from tfparcel.data.padding import pad
    from tfparcel.datasets import dataset_info, delete_rows, drop_partitions, read_dataset, tag, write_dataset
    from tfparcel.files.read_files import read_files
    from tfparcel.ids import stable_ids
    from tfparcel.service import from_dataset_id, register_dataset, validate_matching_dataset
    from tfparcel.serving import export, load
    from tfparcel.transform import load_transform, publish_transform

_filesystem.connect()

__all__ = [
    "Difference",
    "batch_spec_of",
    "dataset_info",
    "delete_rows",
    "describe",
    "diff",
    "drop_partitions",
    "export",
    "from_arrow",
    "from_dataset_id",
    "load",
    "load_transform",
    "pack",
    "pack_rows",
    "pad",
    "parse",
    "parse_rows",
    "publish_transform",
    "read_dataset",
    "read_files",
    "register_dataset",
    "row_spec_of",
    "serialize",
    "serialize_rows",
    "spec_from_json",
    "spec_from_proto",
    "spec_of",
    "spec_to_json",
    "spec_to_proto",
    "stable_ids",
    "tag",
    "to_arrow",
    "unpack",
    "unpack_rows",
    "validate_matching_dataset",
    "write_dataset",
]

# Imported when first used, so that a program pays only for the parts that it calls.
_HOMES = {
    "write_dataset": "datasets",
    "read_dataset": "datasets",
    "read_files": "files.read_files",
    "dataset_info": "datasets",
    "drop_partitions": "datasets",
    "delete_rows": "datasets",
    "tag": "datasets",
    "pad": "data.padding",
    "to_arrow": "arrow",
    "from_arrow": "arrow",
    "validate_matching_dataset": "service",
    "register_dataset": "service",
    "from_dataset_id": "service",
    "publish_transform": "transform",
    "load_transform": "transform",
    "stable_ids": "ids",
    "export": "serving",
    "load": "serving",
}
_SUBMODULES = {"arrow", "beam", "data", "datasets", "executor", "hlo", "io", "keras", "service", "serving", "transform"}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    return _lazy.attribute(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
