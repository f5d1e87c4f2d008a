"""Reads and writes tfparcel's datasets and people's files as Arrow, with no TensorFlow."""

from typing import TYPE_CHECKING, Any

from parcelio import _lazy

if TYPE_CHECKING:
    from parcelio.arrow.numpy import to_numpy
    from parcelio.datasets.changes import tag
    from parcelio.datasets.dataset import Dataset, open
    from parcelio.datasets.writing import write
    from parcelio.files.tables import read_files
    from parcelio.outputs.deletion import delete_rows
    from parcelio.outputs.dropping import drop_partitions
    from parcelio.outputs.vocabularies.table import vocabulary

__version__ = "0.2.0"

__all__ = ["Dataset", "delete_rows", "drop_partitions", "open", "read_files", "tag", "to_numpy", "vocabulary", "write"]

_HOMES = {
    "Dataset": "datasets.dataset",
    "open": "datasets.dataset",
    "write": "datasets.writing",
    "drop_partitions": "outputs.dropping",
    "tag": "datasets.changes",
    "delete_rows": "outputs.deletion",
    "read_files": "files.tables",
    "to_numpy": "arrow.numpy",
    "vocabulary": "outputs.vocabularies.table",
}


def __getattr__(name: str) -> Any:
    return _lazy.attribute(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
