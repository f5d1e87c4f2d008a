"""Examples, TFRecord files where they lie, and operations on rows, each against its stock route."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

import tfparcel as tp
from benchmarks.timing import Timing, check_equal, compare, compare_passes, drain, flush
from benchmarks.workloads import ROWS, Batch, feature_spec, record_batch
from parcelio import examples

FILES = 4
SHUFFLE_BUFFER = 16384
RECORDS = 4 * ROWS
USUAL_FEATURES = 25


class FilesBench:
    """Batches of one workload, all different, as TFRecord under `directory`.

    The stock routes are slow, so they are a quarter of `batches`, and of a wide workload as many values as that.
    """

    def __init__(self, make: Callable[..., Batch], batches: int, directory: Path) -> None:
        self.make, self.batch = make, make(seed=0)
        self.width = max(len(self.batch) // USUAL_FEATURES, 1)
        self.batches = max(batches // 4 // self.width // FILES, 3) * FILES
        self.features = feature_spec(self.batch)
        self.encoder = RecordBatchToExamplesEncoder()
        self.table = record_batch(self.batch)
        self.directory = directory
        self.lists = next(name for name, value in self.batch.items() if isinstance(value, tf.RaggedTensor))

    def _in_file(self, number: int) -> Iterator[pa.RecordBatch]:
        count = self.batches // FILES
        return (record_batch(self.make(seed=seed)) for seed in range(number * count, (number + 1) * count))

    def _check_start(self, dataset: tf.data.Dataset) -> None:
        check_equal(list(dataset.take(3)), [self.make(seed=seed) for seed in range(3)])

    @functools.cached_property
    def tfrecords(self) -> list[str]:
        paths = [self.directory / f"{i}.tfrecord" for i in range(FILES)]
        for number, path in enumerate(paths):
            with path.open("wb") as file:
                file.writelines(examples.frame(pa.array(self.encoder.encode(each))) for each in self._in_file(number))
        flush(self.directory)
        return list(map(str, paths))

    def _parse(self, records: tf.Tensor) -> Batch:
        return tf.io.parse_example(records, self.features)

    def parse_eagerly(self) -> Timing:
        records = tf.constant(self.encoder.encode(self.table))
        stock, ours = lambda: self._parse(records), lambda: tp.io.parse_example(records, self.features)
        check_equal(ours(), stock())
        return compare(stock, ours, calls=5)

    def parse_in_graph(self, whole_batches: bool) -> Timing:
        """Without `whole_batches` only a size leaves the op, so that tf.data has no ragged tensors to pack."""
        count = 32 if self.width == 1 else 12
        records = tf.data.Dataset.from_tensors(self.encoder.encode(self.table)).repeat(count)

        def route(parse: Callable) -> tf.data.Dataset:
            if whole_batches:
                return records.map(lambda data: parse(data, self.features), num_parallel_calls=tf.data.AUTOTUNE)
            return records.map(lambda data: tf.size(parse(data, self.features)[self.lists].values))

        stock, ours = route(tf.io.parse_example), route(tp.io.parse_example)
        check_equal(next(iter(ours)), next(iter(stock)))
        return compare(drain(stock), drain(ours), units=count, rounds=3)

    def read_tfrecord(self, shuffle: bool) -> Timing:
        """Against the faster of reading the files in turn and at once."""
        ours = tp.read_files(self.tfrecords, self.features, shuffle=shuffle)
        routes = []
        for readers in (None, FILES):
            records = tf.data.TFRecordDataset(self.tfrecords, buffer_size=1 << 20, num_parallel_reads=readers)
            records = records.shuffle(SHUFFLE_BUFFER) if shuffle else records
            routes.append(records.batch(ROWS).map(self._parse, num_parallel_calls=tf.data.AUTOTUNE))
        check_equal(self._totals(ours), self._totals(routes[0]))
        if not shuffle:
            self._check_start(ours)
        is_second_faster = compare(*(drain(each.take(self.batches // 4)) for each in routes), rounds=1).speedup > 1
        return compare_passes(routes[is_second_faster], ours, self.batches, rounds=3)

    def read_records(self) -> Timing:
        """The times are for 1,024 records."""
        count = RECORDS // self.width
        records = tf.data.TFRecordDataset(self.tfrecords, buffer_size=1 << 20).take(count)
        parse = functools.partial(tf.io.parse_single_example, features=self.features)
        routes = [records.map(parse, num_parallel_calls=calls) for calls in (None, tf.data.AUTOTUNE)]
        ours = tp.read_files(self.tfrecords, self.features, batch_size=None).take(count)
        check_equal(list(ours.take(3)), list(routes[0].take(3)))
        is_second_faster = compare(*map(drain, routes), rounds=1).speedup > 1
        return compare(drain(routes[is_second_faster]), drain(ours), units=count / ROWS, rounds=3)

    def _totals(self, dataset: tf.data.Dataset) -> tf.Tensor:
        return dataset.reduce(np.int64(0), lambda total, batch: total + tf.reduce_sum(batch[self.lists].values))

    def serialize(self) -> Timing:
        stock, ours = lambda: self.encoder.encode(self.table), lambda: tp.io.serialize_examples(self.batch)
        check_equal(self._parse(ours()), self._parse(stock()))
        return compare(stock, ours, calls=5)

    def _rows(self, stock: Callable, ours: Callable, same: Callable = lambda dataset: dataset) -> Timing:
        """The stock route is slow enough to be timed on fewer batches."""
        few, many = 2, 64
        source = tf.data.Dataset.from_tensors(self.batch)
        found, expected = (same(_row_hashes(route(source.repeat(few)))) for route in (ours, stock))
        check_equal(found, expected)
        rounds = 3 if self.width == 1 else 1
        timing = compare(drain(stock(source.repeat(few))), drain(ours(source.repeat(many))), rounds=rounds)
        scale = many / few
        return Timing(
            timing.speedup * scale, timing.stock_seconds / few, timing.our_seconds / many, timing.cpu_speedup * scale
        )

    def filter_rows(self) -> Timing:
        return self._rows(
            lambda data: data.unbatch().filter(lambda row: tf.size(row[self.lists]) % 2 == 0).ragged_batch(ROWS),
            lambda data: tp.data.filter_rows(data, lambda batch: batch[self.lists].row_lengths() % 2 == 0),
        )

    def bucket_rows(self) -> Timing:
        boundaries = np.unique(np.quantile(self.batch[self.lists].row_lengths(), [0.25, 0.5, 0.75]).astype(int))

        def bucket_of(row: Batch) -> tf.Tensor:
            return tf.reduce_sum(tf.cast(tf.size(row[self.lists]) >= boundaries, tf.int64))

        return self._rows(
            lambda data: data.unbatch().group_by_window(bucket_of, lambda _, rows: rows.ragged_batch(ROWS), ROWS),
            lambda data: tp.data.bucket_rows(data, lambda batch: batch[self.lists].row_lengths(), boundaries, ROWS),
            np.sort,
        )

    def mix_rows(self) -> Timing:
        def stock(data: tf.data.Dataset) -> tf.data.Dataset:
            return tf.data.Dataset.sample_from_datasets([half.unbatch() for half in halves(data)]).ragged_batch(ROWS)

        def halves(data: tf.data.Dataset) -> list[tf.data.Dataset]:
            return [data.shard(2, index) for index in range(2)]

        return self._rows(stock, lambda data: tp.data.mix_rows(halves(data), [1, 1], ROWS), np.sort)


def _row_hashes(dataset: tf.data.Dataset) -> np.ndarray:
    return np.concatenate([tf.strings.to_hash_bucket_fast(tp.io.serialize_examples(batch), 2**62) for batch in dataset])


# What is done, what it is measured against, and how.
CASES: list[tuple[str, str, Callable[[FilesBench], Timing]]] = [
    ("`tp.io.parse_example`, the op", "`tf.io.parse_example`", lambda bench: bench.parse_in_graph(False)),
    ("the same, whole batches in `Dataset.map`", "`tf.io.parse_example`", lambda bench: bench.parse_in_graph(True)),
    ("the same, called eagerly", "`tf.io.parse_example`", FilesBench.parse_eagerly),
    ("`read_files`, TFRecord", "the best stock pipeline", functools.partial(FilesBench.read_tfrecord, shuffle=False)),
    ("the same, shuffled", "the best stock pipeline", functools.partial(FilesBench.read_tfrecord, shuffle=True)),
    ("the same, single records", "`parse_single_example` in `Dataset.map`", FilesBench.read_records),
    ("`serialize_examples`", "tfx_bsl's encoder", FilesBench.serialize),
    ("`filter_rows`", "`unbatch` + `filter` + `ragged_batch`", FilesBench.filter_rows),
    ("`bucket_rows`", "`unbatch` + `group_by_window`", FilesBench.bucket_rows),
    ("`mix_rows`", "`unbatch` + `sample_from_datasets`", FilesBench.mix_rows),
]
