"""`transform` and `convert` on Flink. The input, the scratch files and the output are on MinIO."""

import collections
import json
import os
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import parcelio
import tfparcel as tp
from buckets import servers
from buckets.proxy import Proxy
from cluster import flink
from parcelio import fs
from parcelio.files.convert import conversion
from parcelio.files.discover.inputs import find_files
from parcelio.files.errors import SourceError
from parcelio.maintenance import Upkeep
from progress_bars import Bars
from tfparcel.beam.job import run_transform
from tfparcel.transform import transform_info

ROOT = f"s3://{servers.BUCKET}"
ROWS = 8000
SPLITS = {"train": 0.8, "eval": 0.2}
HEADER = """
import tensorflow as tf
import tensorflow_transform as tft
import tfparcel as tp

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "user": tf.io.FixedLenFeature([], tf.string),
    "text": tf.io.FixedLenFeature([], tf.string),
    "price": tf.io.FixedLenFeature([], tf.float32),
}

def preprocessing_fn(inputs):
"""
BODY = """
    words = tf.strings.split(inputs["text"])
    return {
        "id": inputs["id"],
        "user": tp.stable_ids(inputs["user"], "user", 1000),
        "words": tft.compute_and_apply_vocabulary(words, vocab_filename="words", store_frequency=True),
        "price": tft.scale_to_z_score(inputs["price"]),
        "analyzed": tft.size(inputs["id"]) + 0 * inputs["id"],
    }
"""


def write_input(folder):
    """One file in each of four formats. The CSV has line ends inside its quotes."""
    random = np.random.default_rng(1)
    table = pa.table(
        {
            "id": range(ROWS),
            "user": [f"user {n}" for n in random.integers(500, size=ROWS)],
            "text": ["\n".join(f"w{n}" for n in random.zipf(1.5, size)) for size in random.integers(1, 6, ROWS)],
            "price": random.integers(4000, size=ROWS) / 4,
        }
    )
    quarters = [table.slice(start, ROWS // 4) for start in range(0, ROWS, ROWS // 4)]
    pyarrow.csv.write_csv(quarters[0], folder / "a.csv")
    (folder / "b.jsonl").write_text("".join(json.dumps(row) + "\n" for row in quarters[1].to_pylist()))
    pyarrow.parquet.write_table(quarters[2], folder / "c.parquet", row_group_size=500)
    parcelio.write(quarters[3], folder / "last")
    conversion.convert(folder / "last", folder / "d.tfrecord")
    fs.copy_files(str(folder), f"{ROOT}/in", ["a.csv", "b.jsonl", "c.parquet", "d.tfrecord"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp("flink"), dict(os.environ)
    servers.use_dummy_keys(folder)
    with (
        servers.minio(folder) as port,
        Proxy(port).running() as proxy,
        flink.Cluster(tmp_path_factory.getbasetemp(), folder, port) as cluster,
    ):
        cluster.start()
        os.environ["AWS_ENDPOINT_URL"] = proxy.url
        write_input(folder)
        (folder / "features.py").write_text(HEADER + BODY)
        yield types.SimpleNamespace(cluster=cluster, launcher=proxy, folder=folder, module=folder / "features.py")
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def cluster(site):
    site.cluster.wait_until_ready()
    yield site.cluster
    for worker in site.cluster.workers:
        worker.proxy.reset()


def transform(site, output, **arguments):
    return run_transform(
        f"{ROOT}/in", site.module, output, split=SPLITS, split_by="user", piece_bytes=20_000, **arguments
    )


@pytest.fixture(scope="module")
def local(site):
    return transform(site, site.folder / "local")


@pytest.fixture(scope="module")
def job(site):
    bars = Bars()
    site.cluster.wait_until_ready()
    proxies = [site.launcher, *(worker.proxy for worker in site.cluster.workers)]
    for proxy in proxies:
        proxy.reset()
    result = transform(site, f"{ROOT}/out", beam_args=site.cluster.beam_args("first"), progress=bars.progress)
    launcher, *workers = (list(proxy.requests) for proxy in proxies)
    return types.SimpleNamespace(result=result, bars=bars, launcher=launcher, workers=workers)


def opens_input(request):
    return request.target.startswith(f"/{servers.BUCKET}/in/")


def writes_shard(request):
    return request.method == "PUT" and request.target.endswith(".shard")


def table_of(path):
    return pa.table(parcelio.open(path))


def assert_same_results(found, expected):
    transforms = [tp.load_transform(result.transform_path) for result in (found, expected)]
    for name in ("words", "user"):  # the first has each word's count
        ours, theirs = (fs.read(transform.vocabulary_file_by_name(name)) for transform in transforms)
        assert ours == theirs != b""
    ids = []
    for name in SPLITS:
        ours, theirs = (table_of(result.splits[name]["path"]) for result in (found, expected))
        assert ours.drop_columns("price").equals(theirs.drop_columns("price"))
        np.testing.assert_allclose(ours["price"], theirs["price"], atol=1e-5)  # sums are taken in another order
        assert set(ours["analyzed"].to_pylist()) == {found.splits["train"]["rows"]}
        assert ours["id"].to_pylist() == sorted(ours["id"].to_pylist())
        ids += ours["id"].to_pylist()
    assert sorted(ids) == list(range(ROWS))


def assert_nothing_is_left_over(result):
    (version,) = Upkeep(result.transform_path).history().versions
    assert {name.partition("/")[0] for name in fs.list_files(f"{result.transform_path}/versions") if "/" in name} == {
        version.id
    }
    shards = [name for name in fs.list_files(result.transform_path) if name.endswith(".shard")]
    assert len(shards) == sum(len(parcelio.open(split["path"]).info.shards) for split in result.splits.values())


def test_a_worker_has_a_disk_of_its_own(site, cluster):
    for worker in cluster.workers:
        script = f"test ! -e {site.module} && test ! -w {sys.prefix} && cat {site.folder.parent}/hosts"
        inside = ["nsenter", f"--target={worker.process.pid}", "--mount", "sh", "-c", script]
        assert f"{worker.address} pool" in subprocess.run(inside, capture_output=True, text=True, check=True).stdout


def test_the_results_equal_those_of_one_machine(job, local, cluster):
    assert_same_results(job.result, local)
    assert_nothing_is_left_over(job.result)
    ran = {name: state for name, state in cluster.jobs().items() if name.startswith("first")}
    assert ran == {f"first-{name}": "FINISHED" for name in ("survey", "cut", "analyze", "store")}


def test_both_workers_read_and_write_and_the_launcher_opens_no_input(job):
    for requests in job.workers:
        assert any(map(opens_input, requests))
        assert sum(map(writes_shard, requests)) > 4
    assert job.launcher
    assert not any(map(opens_input, job.launcher))


def test_progress_comes_from_flinks_metrics(job):
    assert job.bars == [("Analyzing rows", None, ROWS), ("Transforming rows", ROWS, ROWS)]


def test_two_days_equal_those_of_one_machine(site, cluster):
    module, lake = site.folder / "daily.py", f"{ROOT}/lake"
    module.write_text(HEADER + BODY + '\ndef filter_fn(inputs):\n    return inputs["id"] % 10 != 0\n')
    flags = {"window": 2, "check": True, "split": SPLITS, "split_by": "user", "piece_bytes": 20_000}
    for day, name in enumerate(["b.jsonl", "c.parquet"], 1):
        fs.copy_files(f"{ROOT}/in", f"{lake}/dt={day}", [name])
        site.cluster.wait_until_ready()
        found = run_transform(lake, module, f"{ROOT}/shop", beam_args=cluster.beam_args(f"day{day}"), **flags)
        expected = run_transform(lake, module, site.folder / "shop", **flags)
    assert found.partitions == {"analyzed": ["dt=2"], "stored": ["dt=2"], "dropped": [], "kept": ["dt=1"]}
    assert found.vocabularies == expected.vocabularies
    assert found.vocabularies["user"]["added"] > 0
    ids = []
    for name in SPLITS:
        ours, theirs = (table_of(result.splits[name]["path"]) for result in (found, expected))
        assert ours.drop_columns("price").equals(theirs.drop_columns("price"))
        np.testing.assert_allclose(ours["price"], theirs["price"], atol=1e-5)
        ids += ours["id"].to_pylist()
    assert sorted(ids) == [one for one in range(ROWS // 4, ROWS * 3 // 4) if one % 10]
    assert not run_transform(lake, module, f"{ROOT}/shop", beam_args=cluster.beam_args("again"), **flags).published
    assert not any(name.startswith("again") for name in cluster.jobs())


def test_a_worker_is_killed_in_each_pass(site, cluster, local):
    # A worker dies as it makes the pass's nth such request, so with some of its work done.
    fatal = {
        "survey": (opens_input, 3),
        "cut": (opens_input, 6),
        "analyze": (opens_input, 20),
        "store": (writes_shard, 7),
    }
    seen, killed, lock = collections.Counter(), [], threading.Lock()

    def watch(worker):
        def meddle(request):
            if not (opens_input(request) or writes_shard(request)):
                return
            # Outside the lock, or else each request would wait for a slow answer to all those before it.
            running = [name.removeprefix("kills-") for name, state in cluster.jobs().items() if state == "RUNNING"]
            with lock:
                for name in running if worker in cluster.workers else ():
                    matches, nth = fatal[name]
                    seen[name] += matches(request)
                    if seen[name] == nth and name not in killed:
                        killed.append(name)
                        cluster.kill(worker)
                        watch(cluster.add_worker())

        worker.proxy.meddle = meddle

    for worker in cluster.workers:
        watch(worker)
    try:
        result = transform(site, f"{ROOT}/kills", beam_args=cluster.beam_args("kills"))
    finally:
        print(json.dumps(cluster.failures("kills-"), indent=2))  # shown if the test fails
    assert killed == list(fatal)
    assert_same_results(result, local)
    assert_nothing_is_left_over(result)


def test_readers_keep_the_old_version_when_the_launcher_is_killed(site, cluster, job, local):
    output, module = job.result.transform_path, site.folder / "other.py"
    module.write_text(HEADER + '    return {"id": inputs["id"] - tft.max(inputs["id"])}\n')
    call = ["transform", f"{ROOT}/in", "--module", module, "-o", output, "--split", "train=0.5,eval=0.5", "--overwrite"]
    with subprocess.Popen([sys.executable, "-m", "tfparcel", *call, "--", *cluster.beam_args("orphan")]) as launcher:
        for worker in cluster.workers:
            worker.proxy.meddle = lambda request: launcher.kill() if writes_shard(request) else None
    assert launcher.returncode == -9
    flink.wait_until(lambda: cluster.jobs()["orphan-store"] == "FINISHED")  # Flink goes on, and commits nothing
    assert transform_info(output).version == job.result.transform_version
    assert [parcelio.open(split["path"]).version for split in job.result.splits.values()] == [
        split["version"] for split in job.result.splits.values()
    ]
    assert_same_results(job.result, local)


def test_apply_names_the_row_that_a_worker_could_not_read(cluster, local):
    fs.create(f"{ROOT}/bad.csv", b"id,user,text,price\n1,a,b,2\nseven,a,b,3\n")
    with pytest.raises(SourceError, match=f"^{ROOT}/bad.csv, row 3, column 'id'"):
        run_transform(
            f"{ROOT}/bad.csv", None, f"{ROOT}/bad", apply=local.transform_path, beam_args=cluster.beam_args("bad")
        )
    assert cluster.jobs()["bad-store"] == "FAILED"
    assert fs.list_files(f"{ROOT}/bad") == {}


def test_convert_writes_what_it_writes_alone(site, cluster, run_cli):
    site.launcher.reset()
    done = run_cli("convert", f"{ROOT}/in", "-o", f"{ROOT}/converted", "--", *cluster.beam_args("convert"))
    assert done.stdout == f"Wrote {ROWS:,} rows to {ROOT}/converted (dataset)\n", done.stderr
    assert not any(map(opens_input, site.launcher.requests))
    conversion.convert(f"{ROOT}/in", site.folder / "converted")
    assert table_of(f"{ROOT}/converted").equals(table_of(site.folder / "converted"))


def test_finding_files_takes_requests_for_each_folder_and_none_for_each_file(site):
    paths = [f"{ROOT}/many/dt={day}/{number:04}.csv" for day in (1, 2) for number in range(300)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda path: fs.create(path, b"id\n1\n"), paths))
    for argument in (f"{ROOT}/many", f"{ROOT}/many/*/*.csv"):
        site.launcher.reset()
        assert [(file.path, file.size) for file in find_files(argument)] == [(path, 5) for path in paths]
        assert len(site.launcher.requests) < 20
