"""Deleted stays deleted, and a value to delete means itself."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import parcelio
from datasets.stored import contents_of, put, users, version_ids
from parcelio import errors, fs, kinds
from parcelio.maintenance import Upkeep
from store.places import bucket, no_syncs, root  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_syncs")

ADA = "ada lovelace"


def traces(path):
    return [name for name in fs.list_files(str(path)) if ADA.encode() in fs.read(f"{path}/{name}") or ADA in name]


def test_a_rollback_brings_deleted_rows_back_only_when_told_to(tmp_path):
    earlier, clean, _ = (put(tmp_path, *rows, keep=None).version for rows in ([ADA], ["bob"], [ADA, "bob"]))
    parcelio.delete_rows(tmp_path, "user", ADA)
    for version in (None, earlier):
        with pytest.raises(errors.FailedPreconditionError, match="deleted since.*--undelete"):
            Upkeep(tmp_path).rollback(version)
    assert users(tmp_path) == ["bob"]
    Upkeep(tmp_path).rollback(clean)
    Upkeep(tmp_path).rollback(earlier, undelete=True)
    assert users(tmp_path) == [ADA]
    put(tmp_path, "cy", keep=1)
    assert len(list((tmp_path / "versions").iterdir())) == 2


def test_each_return_to_deleted_rows_needs_consent_of_its_own(tmp_path):
    put(tmp_path, ADA, "bob")
    without = parcelio.delete_rows(tmp_path, "user", ADA).version
    for delete_again in (
        lambda: Upkeep(tmp_path).rollback(without),
        lambda: parcelio.delete_rows(tmp_path, "user", ADA),
    ):
        Upkeep(tmp_path).rollback(undelete=True)
        assert users(tmp_path) == [ADA, "bob"]
        delete_again()
        with pytest.raises(errors.FailedPreconditionError, match="--undelete"):
            Upkeep(tmp_path).rollback()
        assert users(tmp_path) == ["bob"]


def test_a_purge_reaches_every_version_and_rewrites_the_tagged(root):  # noqa: F811
    put(root, ADA, "gone")  # it is pruned, and off a local disk its files stay
    put(root, "ann"), put(root, ADA, "bob", partition="b")
    parcelio.tag(root, "run-7"), parcelio.tag(root, "best")
    put(root, ADA, partition=f"user={ADA}"), put(root, "cy", partition="c"), put(root, "di", partition="d")
    done = parcelio.delete_rows(root, "user", ADA, purge=True)
    assert (done.rows, done.ended_tags, traces(root)) == (2, {}, [])
    assert done.rewritten_tags == kinds.store_of(root, kinds.DATASET).tags() != {}
    assert (users(root), users(root, "run-7")) == (["ann", "bob", "cy", "di"], ["ann", "bob"])
    with pytest.raises(errors.NotFoundError, match="has been pruned or purged"):
        Upkeep(root).rollback()
    put(root, "ed", overwrite=True, keep=1)
    Upkeep(root).prune(1, datetime.timedelta(0))
    Upkeep(root).rollback("best")
    assert users(root) == ["ann", "bob"]


def test_a_rewritten_version_remembers_other_deletions(tmp_path):
    put(tmp_path, 1, 2, 3, 4)
    parcelio.tag(tmp_path, "all")
    parcelio.delete_rows(tmp_path, "user", [1, 3])
    parcelio.delete_rows(tmp_path, "user", 1, purge=True)
    with pytest.raises(errors.FailedPreconditionError, match="--undelete"):
        Upkeep(tmp_path).rollback("all")
    parcelio.delete_rows(tmp_path, "user", 3, purge=True)
    Upkeep(tmp_path).rollback("all")
    assert users(tmp_path) == [2, 4]


@pytest.mark.parametrize(
    ("older", "current", "values", "left"),
    [
        (pa.array([0, 7], pa.int32()), [2**40, 7, 1], [2**40, 7], [0]),
        (["7", "007"], [7, 1], 7, ["007"]),
        ([7, 8], ["007", "8", "x"], ["007", "8", "x"], [7]),
        (pa.array([1, 2], pa.timestamp("s")), pa.array([1000, 2500], pa.timestamp("ms")), [1000, 2500], [2]),
    ],
)
def test_a_purge_finds_values_under_an_older_type(tmp_path, older, current, values, left):
    parcelio.write(pa.table({"user": older}), tmp_path)
    parcelio.tag(tmp_path, "old")
    parcelio.write(pa.table({"user": current}), tmp_path)
    parcelio.delete_rows(tmp_path, "user", values, purge=True)
    assert users(tmp_path, "old") == pa.array(left, pa.table({"user": older})["user"].type).to_pylist()


@pytest.mark.parametrize("older", [{"name": [7]}, {"user": [True]}])
def test_a_purge_that_cannot_look_says_where_and_changes_nothing(tmp_path, older):
    parcelio.write(pa.table(older), tmp_path)
    version = parcelio.tag(tmp_path, "old")
    put(tmp_path, 7, 8)
    before = contents_of(tmp_path)
    with pytest.raises(errors.FailedPreconditionError, match=f"version {version}, tagged old"):
        parcelio.delete_rows(tmp_path, "user", 7, purge=True)
    assert contents_of(tmp_path) == before


def test_a_purge_spares_a_version_from_before_the_column(tmp_path):
    version = parcelio.write(pa.table({"name": ["bob"]}), tmp_path).version
    put(tmp_path, ADA, "bob")
    parcelio.delete_rows(tmp_path, "user", ADA, purge=True)
    assert (version_ids(tmp_path)[0], traces(tmp_path)) == (version, [])


def test_a_purge_waits_for_a_live_write_and_removes_a_dead_one(tmp_path):
    put(tmp_path, ADA, "bob")
    attempt = kinds.store_of(tmp_path, kinds.DATASET).begin().__enter__()
    fs.create(f"{attempt.directory}/half.shard", ADA.encode())
    with pytest.raises(errors.FailedPreconditionError, match=f"{attempt.id} belongs to a write that has not finished"):
        parcelio.delete_rows(tmp_path, "user", ADA, purge=True)
    assert users(tmp_path) == [ADA, "bob"]
    attempt._ownership.close()  # as its death would
    parcelio.delete_rows(tmp_path, "user", ADA, purge=True)
    assert traces(tmp_path) == []


MICROS, NANOS = pa.array([1_000_001, 2], pa.timestamp("us")), pa.array([1001, 1000], pa.timestamp("ns"))
PARIS = pa.array([3600, 0], pa.timestamp("s", "Europe/Paris"))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (MICROS, np.array([1_000_001_000], "datetime64[ns]")),
        (MICROS, [np.datetime64(1_000_001_000, "ns")]),
        (MICROS, datetime.datetime(1970, 1, 1, 0, 0, 1, 1)),
        (MICROS, "1970-01-01 00:00:01.000001"),
        (MICROS, 1_000_001),
        (NANOS, pd.Timestamp(1001)),
        (PARIS, pd.Series([pd.Timestamp(3600, unit="s", tz="Asia/Tokyo")])),
        (pa.array([1, 0], pa.date32()), np.datetime64("1970-01-02")),
        (pa.array([1000, 1], pa.duration("ms")), np.timedelta64(1, "s")),
        ([2**53 + 1, 2**53], [2**53 + 1, 5.0]),
        (pa.array([2**63 + 1, 2**63], pa.uint64()), [1, 2**63 + 1]),
        (pa.array([0.1, 0.2], pa.float32()), 0.1),
        (pa.array([0.1, 0.2], pa.float32()), "0.1"),
        ([-0.0, 1.0], 0),
        ([np.nan, 1.0], np.nan),
        ([True, False], True),
        ([b"a\0", b"a"], [b"a\0"]),
        (["a", "b"], pa.array(["a"]).dictionary_encode()),
    ],
)
def test_a_value_finds_its_row(tmp_path, column, values):
    table = pa.table({"value": column, "user": [0, 1]})
    parcelio.write(table, tmp_path)
    parcelio.delete_rows(tmp_path, "value", values)
    assert users(tmp_path) == [1]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ([0, 1], np.array([3, 7]) == 7),
        ([0, 1], [7, True]),
        ([0.0, 1.0], True),
        ([True, False], 1),
        ([0, 1], np.datetime64(1, "ns")),
        ([0, 1], [1, None]),
        ([0, 1], 2**70),
        (MICROS, np.datetime64(2001, "ns")),
        (MICROS, np.timedelta64(2, "us")),
        (PARIS, datetime.datetime(1970, 1, 1)),
        (pa.array([1, 0], pa.date32()), datetime.datetime(1970, 1, 1, 12)),
        (pa.array([2**24, 0], pa.float32()), 2**24 + 1),
        (pa.array([2**24, 0], pa.float32()), "16777217"),
        (pa.array([0.5, 0], pa.float32()), 0.5 + 1e-12),
        ([2.0**53, 0], 2**53 + 1),
        ([2.0**53, 0], str(2**53 + 1)),
    ],
)
def test_a_value_is_never_cast_into_another(tmp_path, column, values):
    version = parcelio.write(pa.table({"value": column}), tmp_path).version
    with pytest.raises(ValueError, match="the values"):
        parcelio.delete_rows(tmp_path, "value", values)
    assert version_ids(tmp_path) == [version]


@pytest.mark.parametrize("shards", [1, 20])
def test_many_values_are_not_hashed_again_for_each_block(tmp_path, monkeypatch, shards):
    rows, hashed, is_in = 20_000, [], pc.is_in
    for number, part in enumerate(np.split(np.arange(rows), shards)):
        parcelio.write(pa.table({"user": part}), tmp_path, str(number))
    monkeypatch.setattr(pc, "is_in", lambda items, values: hashed.append(len(values)) or is_in(items, values))
    assert parcelio.delete_rows(tmp_path, "user", np.arange(0, rows, 2)).rows == rows // 2
    assert sum(hashed) <= rows


@pytest.mark.parametrize(
    "values",
    [pd.DataFrame({"user": [7], "clicks": [1]}), {7: 1}, [float(2**60 + 1)], np.float32([2**24 + 1]), bytearray([7])],
)
def test_what_would_stand_for_other_values_is_refused(tmp_path, values):
    put(tmp_path, 1, 7, 2**24, 2**60)
    with pytest.raises(errors.InputError, match="values"):
        parcelio.delete_rows(tmp_path, "user", values)
    assert users(tmp_path) == [1, 7, 2**24, 2**60]


def test_a_purge_names_what_still_spells_a_value(tmp_path, run_cli):
    parcelio.write(pa.table({"n": [1]}), tmp_path, ADA, metadata={"by": "bob"})
    table = pa.table({"n": [2], "user": ["bob"]})
    parcelio.write(table, tmp_path, "b", defaults={"user": ADA}, metadata={"asked": [{"by": ADA}]})
    assert parcelio.delete_rows(tmp_path, "user", "cy", purge=True).left_in == ()
    assert parcelio.delete_rows(tmp_path, "user", ADA, purge=True).left_in == (
        "the default of ['user']",
        "the metadata of the partition 'b'",
        f"the name of the partition {ADA!r}",
    )
    assert "in the metadata of the partition 'b'" in run_cli("delete", tmp_path, "user", ADA, "--purge").stderr
