"""parcelio and the formats that compete with it: how each is written and read, with its best settings."""

import dataclasses
import functools
import io
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import vortex

import parcelio
from benchmarks.workloads import ROWS

Scan = Callable[[], Iterable[pa.RecordBatch]]
Take = Callable[[np.ndarray], Any]
_ROW_GROUP = 64 * ROWS


@dataclasses.dataclass(frozen=True)
class Stored:
    """A table in one format, alone in `directory`."""

    directory: Path
    # Each opens the files and gives batches. They differ in their settings, and the best one counts.
    scans: list[Scan]
    # Opens the files to take single rows. None where the format cannot give those.
    open_take: Callable[[], Take] | None = None

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.directory.rglob("*") if path.is_file())


def _parcelio(table: pa.Table, directory: Path) -> Stored:
    parcelio.write(table, directory)
    return Stored(directory, [lambda: parcelio.open(directory).batches(ROWS)], lambda: parcelio.open(directory).take)


def _vortex(table: pa.Table, directory: Path) -> Stored:
    path = str(directory / "rows.vortex")
    vortex.io.write(table, path)

    def scan(**options: Any) -> Iterable[pa.RecordBatch]:
        return vortex.open(path, **options).to_arrow(batch_size=ROWS)

    def scan_and_slice(**options: Any) -> Iterable[pa.RecordBatch]:
        for batch in vortex.open(path, **options).to_arrow():
            yield from (batch.slice(start, ROWS) for start in range(0, len(batch), ROWS))

    def open_take() -> Take:
        file = vortex.open(path, memory_map=True)
        return lambda rows: file.to_arrow(indices=vortex.array(pa.array(rows, pa.uint64()))).read_all()

    scans = [functools.partial(way, memory_map=mapped) for way in (scan, scan_and_slice) for mapped in (False, True)]
    return Stored(directory, list(scans), open_take)


def _lance(table: pa.Table, directory: Path) -> Stored:
    lance.write_dataset(table, directory)

    def scan(rows: int) -> Iterable[pa.RecordBatch]:
        for batch in lance.dataset(directory).to_batches(batch_size=rows):
            yield from (batch.slice(start, ROWS) for start in range(0, len(batch), ROWS))

    scans = [functools.partial(scan, rows) for rows in (ROWS, 8 * ROWS)]
    return Stored(directory, list(scans), lambda: lance.dataset(directory).take)


def _parquet(table: pa.Table, directory: Path, compression: str) -> Stored:
    path = directory / "rows.parquet"
    best = dict(_smallest(table, name, compression) for name in table.column_names)
    pq.write_table(table, path, _ROW_GROUP, compression=compression, **_encoded_as(best))

    def scan(threads: bool) -> Iterable[pa.RecordBatch]:
        return pq.ParquetFile(path, memory_map=True).iter_batches(ROWS, use_threads=threads)

    return Stored(directory, [functools.partial(scan, threads) for threads in (False, True)])


def _encoded_as(encodings: dict[str, str]) -> dict[str, Any]:
    others = {leaf: encoding for leaf, encoding in encodings.items() if encoding != "DICTIONARY"}
    return {"use_dictionary": [leaf for leaf in encodings if leaf not in others], "column_encoding": others}


def _smallest(table: pa.Table, name: str, compression: str) -> tuple[str, str]:
    """Parquet's name for the values of a column, and the encoding that makes least of them."""
    sample, type_ = table.select([name]).slice(0, 16 * ROWS), table[name].type
    leaf, type_ = (f"{name}.list.element", type_.value_type) if pa.types.is_large_list(type_) else (name, type_)
    if pa.types.is_integer(type_):
        fitting = ["BYTE_STREAM_SPLIT", "DELTA_BINARY_PACKED"]
    else:
        fitting = ["BYTE_STREAM_SPLIT"] if pa.types.is_floating(type_) else ["DELTA_LENGTH_BYTE_ARRAY"]

    def size(encoding: str) -> int:
        pq.write_table(sample, file := io.BytesIO(), compression=compression, **_encoded_as({leaf: encoding}))
        return file.tell()

    return leaf, min(["PLAIN", "DICTIONARY", *fitting], key=size)


OURS = "parcelio"
FORMATS: dict[str, Callable[[pa.Table, Path], Stored]] = {
    OURS: _parcelio,
    f"Vortex {version('vortex-data')}": _vortex,
    f"Lance {version('pylance')}": _lance,
    f"Parquet, zstd (pyarrow {pa.__version__})": functools.partial(_parquet, compression="zstd"),
    "Parquet, uncompressed": functools.partial(_parquet, compression="none"),
}
