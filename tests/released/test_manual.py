"""A program that follows a released manual keeps working, after the upgrade steps of CHANGELOG.md.

golden/ holds the code blocks of 0.1.0's manual, and a folder for each later release's. They are never edited.
"""

from pathlib import Path
from typing import NamedTuple

import pytest

from manual import BLOCK, PAGES, ROOT, run_page

GOLDEN = Path(__file__).with_name("golden")
RELEASED = sorted(page.relative_to(GOLDEN) for page in GOLDEN.rglob("*.md"))


class Upgrade(NamedTuple):
    """An edit of a released page. `entry` is words of the entry in CHANGELOG.md that asks for it."""

    page: str
    old: str
    new: str
    entry: str


UPGRADES = []


def blocks_of(text):
    return [(language, title, code) for language, title, code in BLOCK.findall(text) if title or language != "text"]


@pytest.mark.released
@pytest.mark.parametrize("page", RELEASED, ids=str)
def test_released_examples_run(page, tmp_path, monkeypatch, run_cli):
    text = (GOLDEN / page).read_text()
    for upgrade in UPGRADES:
        if upgrade.page == str(page):
            text = text.replace(upgrade.old, upgrade.new)
    if any(today.name == page.name and blocks_of(today.read_text()) == blocks_of(text) for today in PAGES):
        pytest.skip("today's page has the same blocks, and test_docs.py runs them")
    run_page(text, tmp_path, monkeypatch, run_cli)


@pytest.mark.parametrize("upgrade", UPGRADES, ids=lambda upgrade: upgrade.page)
def test_each_upgrade_is_in_the_changelog_and_edits_one_place(upgrade):
    assert upgrade.entry in " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert (GOLDEN / upgrade.page).read_text().count(upgrade.old) == 1
