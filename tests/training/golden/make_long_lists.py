"""Wrote long_lists/ with the release that decoded such a row group a few rows at a time. Never write it again.

Usage: python make_long_lists.py DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfparcel as tp

if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]) / "long_lists", 10_000
    folder.mkdir(parents=True)
    ids = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 500, np.zeros(rows * 500, np.int64))
    table = pa.table({"n": np.arange(rows), "ids": ids})
    pq.write_table(
        table,
        folder / "rows.parquet",
        use_dictionary=["ids.list.element"],
        column_encoding={"n": "DELTA_BINARY_PACKED"},
        compression="zstd",
    )
    features = {"n": tf.io.FixedLenFeature([], tf.int64), "ids": tf.io.RaggedFeature(tf.int64)}
    for name, options in {"in_order": {}, "shuffled": {"shuffle": True, "seed": 1, "shuffle_window": 3000}}.items():
        iterator = iter(tp.read_files(folder / "rows.parquet", features, 100, **options))
        for _ in range(85):
            next(iterator)
        tf.train.Checkpoint(iterator=iterator).write(str(folder / name))
        np.save(folder / f"{name}.npy", np.concatenate([batch["n"] for batch in iterator]).astype(np.int16))
