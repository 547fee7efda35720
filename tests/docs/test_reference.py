"""The generated tables are what the code says today, and leave nothing out."""

import inspect
from dataclasses import fields

import pytest
import typer

from core.config.settings import KEYS, Settings
from core.doctor.checkup import CHECKS
from core.model import keys
from tests.docs import tables
from tests.docs.pages import pages
from tests.docs.render import REGION, rendered

GENERATED = [page for page in pages().values() if REGION.search(page.text)]


@pytest.mark.parametrize("page", GENERATED, ids=str)
def test_a_generated_page_is_up_to_date(page):
    is_fresh = page.text == rendered(page.text)
    assert is_fresh, "run scripts/render-docs"


def test_every_table_is_on_one_page():
    shown = [found[2] for page in GENERATED for found in REGION.finditer(page.text)]
    assert sorted(shown) == sorted(tables.TABLES)


def test_every_setting_has_a_key():
    keyed = {field for field, _ in KEYS.values()}
    assert {each.name for each in fields(Settings)} == {"partition", *keyed}


def test_every_label_and_annotation_is_listed():
    prefixed = [key for name, key in vars(keys).items() if name.isupper() and "/" in key]
    listed = tables.annotations()
    assert [key for key in prefixed if f"| `{key}` |" not in listed] == []


def test_every_check_of_the_doctor_is_explained():
    page = pages()["docs/operations.md"].text
    assert [name for name in CHECKS if f"| `{name}` |" not in page] == []


def test_a_table_that_was_edited_by_hand_is_stale():
    page = pages()["docs/reference/reasons.md"].text
    assert rendered(page.replace("| `QuotaExceeded` |", "| `OverQuota` |")) == page


@pytest.mark.parametrize("below", ["", '"""It says not where it goes."""\n'])
def test_an_undescribed_key_is_refused(below):
    with pytest.raises(tables.Undescribed, match="corral/new"):
        tables.annotations(f'{inspect.getsource(keys)}NEW = "corral/new"\n{below}')


def test_an_undescribed_flag_is_refused():
    app = typer.Typer()

    @app.command()
    def run(quietly: bool = False):
        """Run."""

    with pytest.raises(tables.Undescribed, match="--quietly"):
        tables.commands({"run": app})
