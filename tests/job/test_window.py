"""What a job analyzes, stores, drops and keeps, from day to day."""

import os
import shutil
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import pytest
import tensorflow as tf
from apache_beam.testing.util import assert_that, equal_to

import parcelio
import tfparcel as tp
from job.shops import EVAL_USER, SPLITS, TRAIN_USER, did
from parcelio.files.decode import formats
from tfparcel.beam import ReadDataset
from tfparcel.beam.job import run_transform
from tfparcel.job import transforms
from tfparcel.job.window import Series


def test_a_week_of_any_module(shop, run_cli, monkeypatch):
    shop.define("item", "price", "rank")
    for day, items in {8: "zz", 9: "aab", 10: "bbb"}.items():
        shop.write(day, items)
    assert did(shop.run(window=2)) == ("9 10", "9 10", "", "")
    assert (shop.column("item"), shop.column("price")) == ([1, 1, 0, 0, 0, 0], [-0.5] * 3 + [0.5] * 3)

    # Only the stable ids grow, and no other day's file is opened.
    new, opened, open_source = shop.write(11, "ca"), set(), formats.open_source
    monkeypatch.setattr(formats, "open_source", lambda file, *rest: opened.add(file.path) or open_source(file, *rest))
    done = run_cli("transform", shop.lake, "--module", shop.module, "-o", shop.path, "--window", "2")
    assert done.stdout.splitlines()[1:6] == [
        *("Analyzed: dt=11", "Stored: dt=11", "Dropped: dt=9", "Kept: dt=10"),
        "Statistics: 0 computed, 2 kept",
    ]
    assert opened == {str(new)}
    assert [shop.column(name)[3:] for name in ("item", "rank", "price")] == [[2, 1], [-1, 1], [1.5, 1.5]]
    assert run_cli("verify", shop.path).exit_code == 0

    # Nor does a comment, a new mode or a move change anything. That takes no row, and no saved model.
    before, _ = shop.versions(), opened.clear()
    shop.module.write_text(shop.module.read_text() + "# reviewed\n")
    new.chmod(0o600)
    shop.lake = shop.lake.rename(shop.lake.with_name("moved"))
    with monkeypatch.context() as patch:
        patch.delattr(transforms, "save")
        result = shop.run(window=2)
    assert (did(result), result.published, result.rows) == (("", "", "", "10 11"), False, 0)
    assert (shop.versions(), opened, result.transform_version in before) == (before, set(), True)

    # After a missed night, and with a late file.
    shop.write(11, "d", "late", row=[119]), shop.write(12, "a"), shop.write(13, "a")
    assert did(shop.run(window=4)) == ("11 12 13", "11 12 13", "", "10")
    assert shop.column("row") == [100, 101, 102, 119, 110, 111, 120, 130]

    shop.write(13, "aaaa")
    with pytest.raises(ValueError, match=r"'ranks': 0 ids kept, 2 moved[\s\S]*--overwrite"):
        shop.run(window=4, refresh=True)
    assert did(shop.run(window=2, refresh=True, overwrite=True)) == ("12 13", "12 13", "10 11", "")
    assert (set(shop.column("item")), set(shop.column("rank"))) == ({1}, {0})
    assert shop.column("price") == pytest.approx([-0.8] + [0.2] * 4, abs=1e-5)
    assert not shop.run(window=2, refresh=True).published


def test_a_changed_module_keeps_what_it_still_has(shop):
    shop.define("price")
    shop.write(1)
    shop.run(window=2)
    shop.write(3)
    shop.define("price", "top", "item")
    result = shop.run(window=2)
    assert (did(result), result.statistics) == (("1 3", "1 3", "", ""), {"computed": 1, "kept": 1})
    assert [shop.column(name)[1:3] for name in ("price", "top", "item")] == [[0, 2], [-2, 0], [0, 1]]
    shop.define("price", "top", item='tp.stable_ids(inputs["item"], "items", 99)')
    assert did(shop.run(window=2)) == ("", "", "", "1 3")
    assert tp.load_transform(shop.path).stable_vocabularies["items"].capacity == 99


def test_a_refresh_gives_stored_rows_the_ids_that_their_tokens_have_gained(shop):
    shop.define(item='tp.stable_ids(inputs["item"], "items", 9, frequency_threshold=2)')
    shop.write(1, "aa"), shop.write(2, "b")
    shop.run(window=3)
    shop.write(3, "b")
    shop.run(window=3)
    assert shop.column("item") == [0, 0, 9, 1]
    assert did(shop.run(window=3, refresh=True))[1:] == ("2", "", "1 3")
    assert shop.column("item") == [0, 0, 1, 1]


def test_a_file_that_keeps_its_size_and_time_has_still_changed(shop):
    before = shop.write(1, row=[1, 2]).stat()
    shop.run(window=1)
    path = shop.write(1, row=[1, 3])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    shop.run(window=1)
    assert shop.column("row") == [1, 3]


def test_a_row_is_stored_once_whichever_flags_were_used(shop):
    for day in (1, 2):
        shop.write(f"dt={day}/hour=0", "a", row=[day * 10]), shop.write(f"dt={day}/hour=1", "a", row=[day * 10 + 1])
    for flags, names in [
        ({}, "1/hour=0 1/hour=1 2/hour=0 2/hour=1"),
        ({"partition": "dt=2"}, "1/hour=0 1/hour=1 2"),
        ({"window": 4}, "1/hour=0 1/hour=1 2/hour=0 2/hour=1"),
    ]:
        shop.run(**flags)
        assert (shop.column("row"), shop.partitions()) == ([10, 11, 20, 21], [f"dt={one}" for one in names.split()])
    with pytest.raises(ValueError, match="'dt=2/hour=1' would be lost, since it has rows of 'extra' too"):
        shop.run(shop.lake / "dt=2" / "hour=1", partition="extra")
    with pytest.raises(ValueError, match="the input has no partition '2'"):
        shop.run(partition="2")


def test_a_partition_is_analyzed_once_and_stored_when_it_is_named(shop):
    shop.define("item")
    shop.write(1, "a"), shop.write(2, "bb"), shop.write(3, "ccc")
    assert did(shop.run(partition="dt=1")) == ("1 2 3", "1", "", "")
    assert did(shop.run(partition="dt=2", window=2)) == ("", "2", "", "1")
    assert did(shop.run(partition="dt=3", window=2)) == ("3", "3", "1", "2")
    with pytest.raises(ValueError, match="'dt=1' is not among the newest 2"):
        shop.run(partition="dt=1", window=2)


def test_days_that_come_as_single_files_are_found_again(shop):
    monday, tuesday, wednesday = (shop.write("", "a", f"{day}", row=[day], price=[day]) for day in (1, 2, 3))
    with pytest.raises(ValueError, match="--window follows partitions, but .*1.parquet is in none"):
        shop.run(window=2)
    shop.run(monday, partition="day-9")
    shop.define("price")
    assert did(shop.run(tuesday, partition="day-10")) == ("day-9 day-10", "day-9 day-10", "", "")
    assert shop.column("price") == [-0.5, 0.5]
    tuesday.unlink()
    shop.define("price", "top")
    with pytest.raises(ValueError, match="'day-10' would be lost, since the new transform encodes it otherwise, and"):
        shop.run(wednesday, partition="day-11", window=2)
    assert did(shop.run(wednesday, partition="day-11", window=1)) == ("day-11", "day-11", "day-9 day-10", "")


def test_a_day_that_the_lake_has_lost_stays_until_it_leaves_the_window(shop):
    shop.write(1), shop.write(2)
    shop.run(window=2, **SPLITS)
    shutil.rmtree(shop.lake / "dt=1")
    assert did(shop.run(window=2, **SPLITS)) == ("", "", "", "1 2")
    parcelio.drop_partitions(shop.path / "train", ["dt=2"])
    assert did(shop.run(window=2, **SPLITS)) == ("", "2", "", "1")


def test_a_late_file_alone_does_not_replace_its_day(shop):
    first = shop.write(1)
    shop.run(window=3)
    late = shop.write(1, "c", "part-1", row=[12])
    with pytest.raises(ValueError, match=r"'dt=1' would be lost, since the job was given some .*part-0.parquet"):
        shop.run(late, window=3)
    assert shop.column("row") == [10, 11]
    shop.run(late, window=3, overwrite=True)
    assert shop.column("row") == [12]
    shop.run(window=3)
    first.unlink()
    shop.run(window=3)
    assert shop.column("row") == [12]


def test_the_next_day_records_where_a_lake_has_moved_so_that_a_deletion_finds_it(shop):
    shop.write(1)
    shop.run(window=3)
    shop.lake = shop.lake.rename(shop.lake.with_name("moved"))
    shop.write(2)
    assert did(shop.run(window=3))[1:] == ("2", "", "1")
    parcelio.delete_rows(shop.path, "item", "a")
    assert shop.column("row") == [11, 21]


@pytest.mark.parametrize("argument", ["output", "data_output", "cache"])
def test_a_job_writes_nothing_into_its_lake(shop, argument):
    shop.write(1)
    with pytest.raises(ValueError, match="inside would be a part of the input"):
        run_transform(shop.lake, shop.module, **{"output": shop.path, argument: shop.lake / "inside"})
    assert not (shop.lake / "inside").exists()


def test_a_converted_copy_of_the_rows_still_knows_its_transform(shop, tmp_path, run_cli):
    shop.define("user")
    for day, users in ((1, [7, 0]), (2, [1, 0])):
        shop.write(day, user=users)
        shop.run(window=3)
    run_transform(shop.lake / "dt=2", shop.module, tmp_path / "other")
    copy = tmp_path / "copy"
    for name in ("a", "a", "b"):
        assert run_cli("convert", shop.path / "data", "-o", copy, "--partition", name).exit_code == 0
    refused = run_cli("convert", tmp_path / "other/data", "-o", copy, "--partition", "c")
    assert (refused.exit_code, "made by different transforms" in refused.stderr) == (1, True)
    parcelio.delete_rows(copy, "user", 1)
    assert pa.table(parcelio.open(copy))["row"].to_pylist() == [10, 11, 21] * 2


@pytest.mark.parametrize(
    "names", ["dt=2026-03-01 dt=latest", "dt=01-01-2026 dt=12-31-2025", "year=2026/month=Apr year=2026/month=Mar"]
)
def test_a_window_refuses_names_that_do_not_sort_by_their_time(shop, names):
    for name in names.split():
        shop.write(name)
    with pytest.raises(ValueError, match="cannot tell from its name how old the partition"):
        shop.run(window=1)


def test_beam_and_read_files_take_one_split(shop):
    for day in (1, 2):
        shop.write(day, "abc", user=[TRAIN_USER, EVAL_USER, TRAIN_USER])
    shop.run(window=2, **SPLITS)
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        for split, expected in (("train", [10, 12, 20, 22]), ("eval", [11, 21])):
            batches = tp.read_files(shop.path / split, {"row": tf.io.FixedLenFeature([], tf.int64)})
            assert [row for batch in batches for row in batch["row"].numpy()] == expected
            rows = pipeline | split >> ReadDataset(shop.path / split)
            rows |= f"rows of {split}" >> beam.FlatMap(lambda batch: batch["row"].numpy().tolist())
            assert_that(rows, equal_to(expected), label=f"check {split}")


def test_a_dataset_is_a_lake_too(shop):
    def add(day):
        rows = {"row": [day], "user": [1], "item": ["a"], "price": [1.0]}
        parcelio.write(pa.table(rows), shop.lake, partition=f"day-{day}")

    add(1), add(2), add(3)
    assert did(shop.run(window=2))[1:] == ("day-2 day-3", "", "")
    add(4)
    assert did(shop.run(window=2))[1:] == ("day-4", "day-2", "day-3")
    assert shop.column("row") == [3, 4]


def test_an_applied_transform_follows_a_window(shop, tmp_path):
    shop.define("price")
    shop.run(shop.write(1), analyze_only=True)
    for day, expected in ((2, ("", "1 2", "", "")), (3, ("", "3", "1", "2")), (None, ("", "", "", "2 3"))):
        day and shop.write(day)
        result = run_transform(shop.lake, None, tmp_path / "rows", apply=shop.path, window=2)
        assert (did(result), result.published) == (expected, bool(day))
    assert pa.table(parcelio.open(tmp_path / "rows" / "data"))["price"].to_pylist() == [1, 1, 2, 2]


def test_the_days_fill_the_cache_for_a_refresh(shop, tmp_path):
    shop.define("item", "price")
    for day in (1, 3):
        shop.write(day)
        assert shop.run(window=2, cache=tmp_path / "cache").cache["analyzed"] == 1
    assert shop.run(window=2, cache=tmp_path / "cache", refresh=True).cache == {"found": 2, "analyzed": 0}
    assert shop.column("price") == [-1, -1, 1, 1]


@pytest.mark.parametrize("flags", [{"window": 3}, {"partition": "dt=2"}])
def test_a_lake_that_the_second_release_stored_whole_is_taken_over(tmp_path, flags):
    """golden/release_2_lake is what that release made of the lake and the module beside it, with no flags."""
    shutil.copytree(Path(__file__).with_name("golden"), tmp_path, dirs_exist_ok=True)
    output, names = tmp_path / "release_2_lake", ["row", "item", "rank"]
    before = pa.table(parcelio.open(output / "data")).select(names).to_pylist()
    (tmp_path / "lake" / "dt=3").mkdir()
    (tmp_path / "lake" / "dt=3" / "p.csv").write_text("row,item\n30,c\n31,c\n32,c\n")
    result = run_transform(tmp_path / "lake", tmp_path / "features.py", output, **flags)
    assert did(result)[1:] == ("1 2 3" if "window" in flags else "1 2", "-", "")
    assert pa.table(parcelio.open(output / "data")).select(names).to_pylist()[:4] == before


@pytest.mark.parametrize(
    ("names", "ages"),
    [
        ("day=10 day=9 day=8", [0, 1, 2]),
        ("y=2026/m=1/d=1 y=2025/m=12/d=31 y=2025/m=12/d=4", [0, 1, 2]),
        ("dt=2026-03-02/hour=0 dt=2026-03-01/hour=10 dt=2026-03-01/hour=9", [0, 1, 2]),
        ("dt=2026-03-02/shard=0 dt=2026-03-01/shard=1 dt=2026-03-01/shard=0", [0, 1, 1]),
        ("year=2026/month=3/day=2/shard=0 year=2026/month=3/day=1/shard=1 year=2026/month=3/day=1/shard=0", [0, 1, 1]),
        ("day=1/month=1/year=2026 day=31/month=12/year=2025", [0, 1]),
        ("region=us-east-1/day=2 region=us-west-2/day=2 region=us-west-2/day=1", [0, 0, 1]),
        ("store=1/year=2026/month=3/day=2 store=2/year=2026/month=3/day=1 store=2/year=2026/month=3/day=2", [0, 1, 0]),
        ("year=2026/month=3/store=1/day=2 year=2026/month=3/store=2/day=1 year=2026/month=3/store=2/day=2", [0, 1, 0]),
        ("store=1/y=2026/m=1/d=1 store=2/y=2025/m=12/d=31 store=2/y=2026/m=1/d=1", [0, 1, 0]),
        ("store=1/year=2026/month=3 store=2/year=2026/month=2 store=2/year=2026/month=3", [0, 1, 0]),
        ("year=2026/month=3/shard=0 year=2026/month=2/shard=1 year=2026/month=2/shard=0", [0, 1, 1]),
        ("year=2026/mes=2/day=1 year=2026/mes=1/day=31", [0, 1]),
        ("jahr=2026/monat=1/day=1 jahr=2025/monat=12/day=31", [0, 1]),
        ("iso_week=2/day=1 iso_week=1/day=7", [0, 1]),
        ("dt=2/hour=0 dt=1/hour=10 dt=1/hour=9", [0, 1, 2]),
        ("country=de/dt=2 country=fr/dt=2 country=fr/dt=1", [0, 0, 1]),
        ("dt=20260301 dt=__HIVE_DEFAULT_PARTITION__ curated", [0, 1, None]),
        ("2026-03-02 2026-03-01 run-7", [0, 1, None]),
    ],
)
def test_the_newest_partitions_are_told_by_their_times(names, ages):
    names = names.split()
    series = Series(names, names[:1])
    assert (list(map(series.ages.get, names)), series.unclear_key) == (ages, None)


def test_a_number_above_the_day_that_may_be_a_time_or_a_store_is_refused(tmp_path):
    (tmp_path / "features.py").write_text(
        "import tensorflow as tf\nFEATURES = {'n': tf.io.FixedLenFeature([], tf.int64)}\n"
        "def preprocessing_fn(inputs):\n    return inputs\n"
    )
    for name in ("store=1/day=1", "store=1/day=2", "store=2/day=1", "store=2/day=2"):
        (tmp_path / "lake" / name).mkdir(parents=True)
        (tmp_path / "lake" / name / "rows.csv").write_text("n\n1\n")
    with pytest.raises(ValueError, match="cannot tell whether 'store' counts time"):
        run_transform(tmp_path / "lake", tmp_path / "features.py", tmp_path / "out", window=2)
    assert Series(["store=1/day=1", "store=1/day=2"], ["store=1/day=1"]).unclear_key is None


@pytest.mark.parametrize("above", ["run=5", "week=5", "year=2026", "ts=1772323200"])
def test_a_last_number_that_may_be_a_time_or_a_shard_is_unclear(above):
    names = [f"{above}/part={part}" for part in range(3)]
    assert Series(names, names).unclear_key == "part"
