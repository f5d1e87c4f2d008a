"""Deleting a user from a job's output, by the raw value."""

import gc
import shutil
import types
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_transform as tft

import parcelio
import tfparcel as tp
from outputs.samples import column, files_in, places_of
from parcelio import outputs
from parcelio.errors import FailedPreconditionError, InputError
from parcelio.fs.backend import temporary_path
from parcelio.maintenance import Upkeep
from parcelio.store import Store
from tfparcel.beam.job import run_transform

MODULE = """
import tensorflow as tf
import tensorflow_transform as tft
import tfparcel as tp

FEATURES = {
    "row": tf.io.FixedLenFeature([], tf.int64),
    "user_id": tf.io.FixedLenFeature([], tf.int64),
    "name": tf.io.FixedLenFeature([], tf.string),
    "item": tf.io.FixedLenFeature([], tf.int64),
    "tags": tf.io.VarLenFeature(tf.string),
    "town": tf.io.FixedLenFeature([], tf.string),
    "card": tf.io.FixedLenFeature([], tf.string),
}

def preprocessing_fn(inputs):
    return {
        "row": inputs["row"],
        "user": tp.stable_ids(inputs["user_id"], "users", 4),
        "name": tft.compute_and_apply_vocabulary(tf.strings.lower(inputs["name"]), vocab_filename="names"),
        "item": tft.compute_and_apply_vocabulary(inputs["item"], vocab_filename="items", store_frequency=True),
        "tags": tft.compute_and_apply_vocabulary(inputs["tags"], vocab_filename="tags", file_format="tfrecord_gzip"),
        "town": tft.compute_and_apply_vocabulary(inputs["town"], vocab_filename="towns", top_k=1, default_value=0),
        "by_card": tft.scale_to_0_1_per_key(tf.cast(inputs["row"], tf.float32), inputs["card"]),
    }
"""
# The user 471147 has the id 0, and the user 0 has the id 1. There is no room for the user 999888.
DAYS = {
    1: [(471147, "Zelda", 5), (471147, "Zelda", 5), (471147, "Zelda", 6), (0, "Ada", 471147), (0, "Ada", 5)],
    2: [(471147, "Zelda", 6), (0, "Ada", 5), (2, "ADA", 5), (2, "ADA", 5), (3, "Bo", 777666), (3, "Bo", 5)],
    3: [(999888, "Quentin", 5)],
}


def write_lake(lake):
    for day, rows in DAYS.items():
        (lake / f"dt={day}").mkdir(parents=True)
        lines = [
            f'{{"row": {10 * day + number}, "user_id": {user}, "name": "{name}", "item": {item}, "card": "c{user % 2}",'
            f' "tags": ["all", "tag{day}{number}"], "town": "{"Oslo" if day < 3 else "Rome"}", "email": "{name}@x"}}\n'
            for number, (user, name, item) in enumerate(rows)
        ]
        (lake / f"dt={day}" / "part.jsonl").write_text("".join(lines))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("forgetting")
    write_lake(root / "lake")
    (root / "features.py").write_text(MODULE)
    run_transform(root / "lake", root / "features.py", root / "shop")
    return root


@pytest.fixture
def shop(made, tmp_path):
    return shutil.copytree(made / "shop", tmp_path / "shop")


@pytest.fixture
def no_lake(made):
    (made / "lake").rename(made / "away")
    yield
    (made / "away").rename(made / "lake")


ROWS = [10 * day + number for day, rows in DAYS.items() for number in range(len(rows))]


def gone(shop):
    return sorted(set(ROWS) - set(column(shop / "data", "row")))


@pytest.mark.parametrize(
    ("target", "name", "value", "rows"),
    [
        ("", "user_id", "0", [13, 14, 21]),
        ("data", "user", 0, [13, 14, 21]),  # the output's name, and still the raw value
        ("", "user_id", 1, []),  # only an id
        ("", "user_id", 999888, [30]),  # it has no id
        ("", "name", "ADA", [22, 23]),  # "Ada" has the same id
        ("", "email", "Bo@x", [24, 25]),  # no feature
        ("", "dt", 3, [30]),
        ("", "tags", "tag21", [21]),
        ("", "town", "Oslo", ROWS[:-1]),  # Rome is unknown, and gets the id of Oslo
        ("", "row", [10, 30], [10, 30]),
    ],
)
def test_the_rows_of_the_raw_value_go_and_no_others(shop, target, name, value, rows):
    assert parcelio.delete_rows(shop / target, name, value).rows == len(rows)
    assert gone(shop) == rows


def test_one_deletion_after_another_finds_its_rows_in_the_input(shop):
    parcelio.delete_rows(shop, "row", 20)
    parcelio.delete_rows(shop, "email", "ADA@x")
    parcelio.delete_rows(shop, "email", "Bo@x")
    assert gone(shop) == [20, 22, 23, 24, 25]


def test_without_the_input_only_what_the_rows_can_tell_is_deleted(shop, no_lake):
    before = files_in(shop)
    for name, value, why in (("user_id", 999888, "had no id"), ("name", "Bo", "does not store 'name' as it is")):
        with pytest.raises(FailedPreconditionError, match=f"nothing was deleted.*{why}, and its input .* is gone"):
            parcelio.delete_rows(shop, name, value, purge=True)
    assert files_in(shop) == before
    assert parcelio.delete_rows(shop, "user_id", 3).rows == 2


def test_a_purge_that_was_cut_short_is_finished_without_the_input(shop, no_lake, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "purge", lambda *_: 1 / 0)
        parcelio.delete_rows(shop, "user_id", 3, purge=True)
    done = parcelio.delete_rows(shop, "user_id", [3, 2], purge=True)
    assert (done.rows, len(done.purged), gone(shop)) == (2, 2, [22, 23, 24, 25])


def test_a_changed_input_and_a_misspelled_column_are_refused(made, shop):
    with pytest.raises(InputError, match="'emial' is neither a feature of .* nor a column of its input"):
        parcelio.delete_rows(shop, "emial", "Bo@x")
    with pytest.raises(InputError, match="do not fit"):
        parcelio.delete_rows(shop, "user_id", "Bo")
    file = made / "lake" / "dt=2" / "part.jsonl"
    kept = shutil.move(file, made / "kept")
    try:
        file.write_text("".join(reversed(Path(kept).read_text().splitlines(keepends=True))) + "\n")
        with pytest.raises(FailedPreconditionError, match="part.jsonl has changed"):
            parcelio.delete_rows(shop, "email", "Bo@x")
    finally:
        shutil.move(kept, file)


def test_a_purge_leaves_the_value_nowhere_and_moves_no_id(shop, run_cli):
    before = tp.load_transform(shop)
    parcelio.tag(shop, "launch")
    parcelio.delete_rows(shop, "row", 30)
    assert places_of("zelda", shop)
    done = run_cli("delete", shop, "name", "Zelda", "Ada", "--purge")
    assert "Deleted 7 rows" in done.stdout
    assert "The tag launch now names" in done.stdout
    assert places_of("zelda", shop) == places_of("Zelda", shop) == []
    assert column(shop / "data", "row") == [22, 23, 24, 25]
    assert column(shop / "data", "row", "launch") == [22, 23, 24, 25, 30]
    names = {"name": ["zelda", "ada", "bo"]}  # another user's name is "ada" too
    old = before(names)["name"].numpy().tolist()
    for version in (None, "launch"):
        assert tp.load_transform(shop, version)(names)["name"].numpy().tolist() == [-1, *old[1:]]
    assert run_cli("verify", shop).exit_code == 0
    assert run_cli("rollback", shop, "launch").exit_code == 1  # it still has the row 30


def test_a_purge_spares_an_equal_token_of_another_column(shop, tmp_path):
    parcelio.delete_rows(shop, "user_id", 471147, purge=True)
    transform = tp.load_transform(shop)
    assert transform({"user_id": [471147, 0]})["user"].numpy().tolist() == [4, 1]
    assert transform({"item": [471147]})["item"].numpy().tolist() != [-1]
    assert b"471147" not in (shop / "transform_fn" / "assets" / "users").read_bytes()
    tp.export(transform, tmp_path / "model", transform.input_spec, trained_on=shop / "data")


def test_every_kind_of_stock_vocabulary_still_loads_after_a_purge(shop):
    before = tp.load_transform(shop)({"item": [5, 6, 471147]})["item"].numpy().tolist()
    parcelio.delete_rows(shop, "item", 777666, purge=True)
    parcelio.delete_rows(shop, "tags", "tag10", purge=True)
    assert places_of("777666", shop) == places_of("tag10", shop) == []
    assert tp.load_transform(shop)({"item": [5, 6, 471147, 777666]})["item"].numpy().tolist() == [*before, -1]
    assert len(tft.TFTransformOutput(str(shop)).vocabulary_by_name("tags")) == len(ROWS) + 1


def test_a_value_inside_the_saved_model_is_not_called_purged(shop):
    with pytest.raises(FailedPreconditionError, match="its saved model holds the value itself"):
        parcelio.delete_rows(shop, "card", "c1", purge=True)
    assert gone(shop) == []


def test_each_kind_of_state_loses_the_value(shop, tmp_path):
    table = pa.table({"token": [b"471147", b"0"], "count": [4, 3]})
    files = {
        "counts": outputs.StateFile.of(table, outputs.TOKENS, ["user_id"]),
        "ledger": outputs.StateFile.of(table.append_column("id", [[0, 1]]), outputs.TOKENS, vocabulary="users"),
        "sketch": outputs.StateFile.of(b"471147 and more", outputs.OPAQUE, ["user_id"]),
        "items": outputs.StateFile.of(table, outputs.TOKENS, ["item"], "items"),
    }
    (cache := tmp_path / "cache").mkdir()
    for name in ("0" * 32 + ".json", "0" * 32 + ".abc.arrows", "notes.txt"):
        (cache / name).write_text("471147")
    Path(temporary_path(f"{cache}/{'0' * 32}.{'1' * 16}.arrows")).write_text("471147")  # of a job that was killed
    with outputs.begin(shop, outputs.open_output(shop)) as transaction:
        transaction.lasting = outputs.State({}, files)
        transaction.add_cache(str(cache))
        transaction.commit()
    parcelio.delete_rows(shop, "user_id", 471147, purge=True)
    left = {name: file.table()["token"].to_pylist() for name, file in outputs.open_output(shop).lasting.files.items()}
    assert left == {"counts": [b"0"], "ledger": [None, b"0"], "items": [b"471147", b"0"]}
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]


def test_only_undelete_ends_the_forgetting(shop):
    parcelio.tag(shop, "all")
    parcelio.delete_rows(shop, "user_id", 3)
    version = parcelio.delete_rows(shop, "user_id", 12345).version  # not seen yet
    assert parcelio.delete_rows(shop, "user_id", 12345).version == version
    batch = pa.record_batch({"user_id": [[3], [12345], [0]]})
    Upkeep(shop).rollback()
    assert outputs.open_output(shop).forgotten.keeps(batch).tolist() == [False, False, True]
    with pytest.raises(FailedPreconditionError, match="--undelete"):
        Upkeep(shop).rollback("all")
    Upkeep(shop).rollback("all", undelete=True)
    assert outputs.open_output(shop).forgotten.keeps(batch).tolist() == [True, False, True]


def test_undelete_ends_the_forgetting_in_a_tagged_version_that_purges_have_rewritten(shop):
    parcelio.tag(shop, "all")
    parcelio.delete_rows(shop, "user_id", 3)
    for user in (999888, 2):
        assert "all" in parcelio.delete_rows(shop, "user_id", user, purge=True).rewritten_tags
    Upkeep(shop).rollback("all", undelete=True)
    assert gone(shop) == [22, 23, 30]
    assert parcelio.delete_rows(shop, "user_id", 3).rows == 2
    assert gone(shop) == [22, 23, 24, 25, 30]


def test_a_deletion_that_was_undone_and_returned_to_counts_as_before(shop):
    parcelio.tag(shop, "all")
    without = parcelio.delete_rows(shop, "user_id", 3).version
    Upkeep(shop).rollback(undelete=True)
    Upkeep(shop).rollback(without)
    parcelio.delete_rows(shop, "user_id", 2, purge=True)
    with pytest.raises(FailedPreconditionError, match="--undelete"):
        Upkeep(shop).rollback("all")
    Upkeep(shop).rollback("all", undelete=True)
    assert parcelio.delete_rows(shop, "user_id", 3).rows == 2


PER_KEY = """
import tensorflow as tf
import tensorflow_transform as tft

FEATURES = {"name": tf.io.FixedLenFeature([], tf.string), "x": tf.io.FixedLenFeature([], tf.float32)}

def preprocessing_fn(inputs):
    name, x = inputs["name"], inputs["x"]
    tft.count_per_key(name, key_vocabulary_filename="counts")
    return %s
"""


def per_key_job(folder, outputs):
    (folder / "rows.csv").write_text("name,x\nZelda,1\nZelda,3\nZelda Quux,1\nZelda Quux,5\nZoe,2\nZoe,6\n")
    (folder / "features.py").write_text(PER_KEY % outputs)
    run_transform(folder / "rows.csv", folder / "features.py", folder / "shop", partition="1")
    return folder / "shop"


def test_a_purge_takes_a_value_out_of_files_of_statistics_and_leaves_a_key_that_others_share(tmp_path):
    keys = '{"plain": name, "lower": "user" + tf.strings.lower(name), "initial": tf.strings.substr(name, 0, 1)}'
    scaled = "tft.scale_to_0_1_per_key(x, key, key_vocabulary_filename=file)"
    shop = per_key_job(tmp_path, f"{{file: {scaled} for file, key in {keys}.items()}}")
    assert parcelio.delete_rows(shop, "name", ["Zelda", "Zelda Quux"], purge=True).rows == 4
    assert not places_of("elda", shop)
    transform = tp.load_transform(shop)
    for file in ("plain", "lower", "counts"):  # where a key with a space is escaped
        assert sum(b"forgotten" in line for line in transform.vocabulary_by_name(file)) == 2
    found = {name: float(value[0]) for name, value in transform({"name": ["Zoe"], "x": [3.0]}).items()}
    assert found == pytest.approx({"plain": 0.25, "lower": 0.25, "initial": 0.4})
    (tmp_path / "next.csv").write_text("name,x\nZelda,1\nZoe,4\n")
    run_transform(tmp_path / "next.csv", tmp_path / "features.py", shop, partition="2")
    assert column(shop / "data", "plain") == [0, 1, 0.5]
    assert not places_of("elda", shop)


def test_a_purge_is_refused_while_the_model_holds_a_key_that_was_made_from_the_value(tmp_path):
    shop = per_key_job(tmp_path, '{"x": tft.scale_to_0_1_per_key(x, tf.strings.lower(name))}')
    with pytest.raises(FailedPreconditionError, match="saved model holds the value itself"):
        parcelio.delete_rows(shop, "name", "Zelda", purge=True)
    assert parcelio.delete_rows(shop, "name", "Zelda").rows == 2
    run_transform(tmp_path / "rows.csv", tmp_path / "features.py", shop, partition="1", refresh=True, overwrite=True)
    assert parcelio.delete_rows(shop, "name", "Zelda", purge=True).purged


CROSSED = """
import tensorflow as tf
import tensorflow_transform as tft

FEATURES = dict.fromkeys(["user", "item"], tf.io.FixedLenFeature([], tf.int64))

def preprocessing_fn(inputs):
    key = "u" + tf.as_string(inputs["user"]) + "_" + tf.as_string(inputs["item"] %% 1000)
    return {"x": tft.scale_to_0_1_per_key(tf.cast(inputs["item"], tf.float32), key, key_vocabulary_filename=%r)}
"""


@pytest.mark.parametrize("file", [None, "pairs"])
def test_a_purge_is_refused_while_a_key_crosses_the_value_with_another_column(tmp_path, file):
    rows, module, shop = tmp_path / "rows.csv", tmp_path / "features.py", tmp_path / "shop"
    rows.write_text("user,item\n471,5\n471,6\n1471,5\n4712,5\n2,471\n")  # only the first two are the user's
    module.write_text(CROSSED % file)
    run_transform(rows, module, shop, partition="1")
    with pytest.raises(FailedPreconditionError, match="a key of some statistics.*--refresh"):
        parcelio.delete_rows(shop, "user", 471, purge=True)
    assert parcelio.delete_rows(shop, "user", 471).rows == 2
    run_transform(rows, module, shop, partition="1", refresh=True, overwrite=True)
    assert parcelio.delete_rows(shop, "user", 471, purge=True).purged
    assert not places_of("u471_", shop)
    assert places_of("u2_471", shop)


def test_a_purge_takes_crossed_tokens_whose_rows_have_left_the_window(tmp_path):
    module, shop = tmp_path / "features.py", tmp_path / "shop"
    ids = '{"x": tft.compute_and_apply_vocabulary(key, vocab_filename="pairs")}'
    module.write_text((CROSSED % None).partition("return ")[0] + f"return {ids}")
    for day, rows in enumerate(["471,5\n471,6\n1471,5\n4712,5\n2,471\n", "2,471\n"]):
        (tmp_path / "lake" / f"dt={day}").mkdir(parents=True)
        (tmp_path / "lake" / f"dt={day}" / "rows.csv").write_text(f"user,item\n{rows}")
        run_transform(tmp_path / "lake", module, shop, window=1)
    gc.collect()  # the job's readers
    Upkeep(shop).prune(1)
    assert (len(Store(str(shop), "output").listing().readable), bool(places_of("u471_", shop))) == (1, True)
    parcelio.delete_rows(shop, "user", 471, purge=True)
    left = {token for token in tp.load_transform(shop).vocabulary_by_name("pairs") if b"forgotten" not in token}
    assert left == {b"u1471_5", b"u4712_5", b"u2_471"}
    assert not places_of("u471_", shop)


def test_a_purge_names_the_keys_that_spell_the_value_and_that_it_cannot_trace(tmp_path):
    unused = 'tft.count_per_key(name + "_" + tf.as_string(x), key_vocabulary_filename="pairs")'
    shop = per_key_job(tmp_path, f'({unused}, {{"name": name}})[1]')
    assert parcelio.delete_rows(shop, "name", "Zoe", purge=True).left_in == ("a key of the file 'pairs'",)
    assert set(places_of("Zoe", shop)) == {"pairs"}


def test_rows_that_were_applied_elsewhere_are_found_by_the_raw_value_too(made, shop, tmp_path):
    run_transform(made / "lake", None, tmp_path / "other", apply=shop)
    assert parcelio.delete_rows(tmp_path / "other" / "data", "user", 0).rows == 3
    assert gone(tmp_path / "other") == [13, 14, 21]
    shutil.rmtree(shop)
    with pytest.raises(InputError, match="the transform that made .* is gone"):
        parcelio.delete_rows(tmp_path / "other" / "data", "user", 0)


def test_the_filter_takes_a_value_in_any_type_and_digests_few_others(monkeypatch):
    forgotten = outputs.Forgotten().adding("user", pa.array(range(0, 2000, 2)), [], ["users"])
    digested = types.SimpleNamespace(count=0)
    digests = outputs.Forgotten._digests

    def counting(self, text):
        digested.count += len(text)
        return digests(self, text)

    monkeypatch.setattr(outputs.Forgotten, "_digests", counting)
    users = np.arange(200_000)
    assert (forgotten.keeps(pa.record_batch({"user": users})) == ((users % 2 == 1) | (users >= 2000))).all()
    assert digested.count < 1100
    assert forgotten.keeps(pa.record_batch({"user": [["1", "4"], [], ["04"]]})).tolist() == [False, True, True]
    tokens = pa.array([b"4", b"5"])
    assert forgotten.has_tokens("users", tokens).tolist() == [True, False]
    assert not forgotten.has_tokens("items", tokens).any()
