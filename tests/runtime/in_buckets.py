"""Interrupts of work on a bucket. tests/buckets/interrupts_cases.py runs this, in a network of its own."""

import faulthandler
import os
import threading
import time

import pyarrow.parquet as pq
import tensorflow as tf

import parcelio
import tfparcel as tp
from buckets.proxy import Proxy
from parcelio import fs
from runtime.interrupts import Operation, Sender, drain, run_trials, state_of, table

_NUMBERS = tf.train.Feature(int64_list={"value": range(100)})
_RECORD = tf.train.Example(features={"feature": {"n": _NUMBERS}}).SerializeToString()
_FEATURES = {"n": tf.io.FixedLenFeature([100], tf.int64)}
_kept_until_exit = []


def write_start(path):
    parcelio.write(table(0, 8000), f"{path}/plain")
    with fs.open_write(f"{path}/rows.parquet") as file:
        pq.write_table(table(0, 8000), file, row_group_size=2000)
    with tf.io.TFRecordWriter(f"{path}/rows.tfrecord") as writer:
        for _ in range(100):
            writer.write(_RECORD)


def operations():
    rows, plain = tp.from_arrow(table(1, 5000)), state_of("plain")

    def records(path):
        return len(fs.read(f"{path}/rows.tfrecord"))

    return {
        "gfile reads": Operation(lambda path: tf.io.gfile.GFile(f"{path}/rows.tfrecord", "rb").read(), records),
        "gfile lists": Operation(lambda path: list(tf.io.gfile.walk(path)), records),
        "gfile copies": Operation(
            lambda path: tf.io.gfile.copy(f"{path}/rows.parquet", f"{path}/rows.tfrecord", overwrite=True), records
        ),
        "a stock op reads": Operation(lambda path: drain(tf.data.TFRecordDataset(f"{path}/rows.tfrecord")), records),
        "write": Operation(lambda path: tp.write_dataset(rows, f"{path}/plain"), plain),
        "read": Operation(lambda path: drain(tp.read_dataset(f"{path}/plain")), plain),
    }


def waits(path):
    """Each is ready to read, and has not begun."""
    data = parcelio.open(f"{path}/plain")
    datasets = {
        "read_dataset": tp.read_dataset(data.info.path),
        "read_dataset, shuffled": tp.read_dataset(data.info.path, shuffle=True, num_shards=2),
        "read_files of Parquet": tp.read_files(f"{path}/rows.parquet"),
        "read_files of TFRecord": tp.read_files(f"{path}/rows.tfrecord", _FEATURES),
        "a stock op": tf.data.TFRecordDataset(f"{path}/rows.tfrecord").prefetch(1),
    }
    count = tf.function(lambda: datasets["read_dataset"].reduce(0, lambda n, _: n + 1)).get_concrete_function()
    return {
        "batches": lambda: drain(data.batches()),
        "batches, shuffled": lambda: drain(data.batches(shuffle=True, num_shards=2)),
        "take": lambda: data.take([1, 3000, 7000]),
        "gfile": lambda: tf.io.gfile.stat(f"{path}/rows.parquet"),
        "a tf.function": count,
        **{name: lambda dataset=dataset: drain(dataset) for name, dataset in datasets.items()},
    }


def interrupt_while_silent(path, proxy):
    """The server never answers, so each wait ends by its interrupt or not at all. So does the exit."""
    sender, ready, armed = Sender(), waits(path), []

    def silence(request):
        if armed and armed.pop():
            sender.send_after(0.05)
            began.append(time.monotonic() + 0.05)
        threading.Event().wait()

    proxy.meddle = silence
    for name, wait in ready.items():
        began = []
        try:
            armed.append(True)
            wait()
        except KeyboardInterrupt as interrupt:
            print(f"{name}: {time.monotonic() - began[0]:.2f} s")
            if name == "a stock op":
                _kept_until_exit.append(interrupt)  # Its iterator waits for its own thread when it is freed.
        else:
            raise AssertionError(f"{name} ended")


def main(root, port):
    faulthandler.dump_traceback_later(400, exit=True)
    proxy = Proxy(int(port))
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    os.environ["AWS_ENDPOINT_URL"] = proxy.url
    write_start(f"{root}/start")
    run_trials(operations(), f"{root}/start", least_each=1)
    interrupt_while_silent(f"{root}/start", proxy)
