"""Each recipe in the manual is run as written, and must print what the manual shows."""

import ast
import os
import re
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.stand_in import later_days

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(sql|python|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def blocks(page):
    return BLOCK.findall((ROOT / page).read_text())


def recipe(page, words):
    (code,) = (code for _, code, _ in blocks(page) if words in code)
    return code


def in_shell(code):
    """As typed after `source .venv/bin/activate`."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-ec", code], env=env, text=True)


def output_of(language, code):
    if language == "sh":
        return in_shell(code)
    if language == "python":
        return subprocess.check_output([sys.executable, "-c", code], text=True)
    with duckdb.connect("mine.duckdb") as con:
        rows = con.execute(code).fetchall()
    return "".join(", ".join(map(str, row)).replace("None", "NULL") + "\n" for row in rows)


@pytest.fixture(autouse=True)
def checkout(home, history_folder, tmp_path, monkeypatch):
    shutil.copytree(history_folder, tmp_path / "fx_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FX_HOME")


@pytest.mark.parametrize(
    ("language", "code", "shown"),
    [
        pytest.param(*block, id=f"{page}-{n}")
        for page in ("README.md", "docs/tables.md", "docs/books.md", "docs/deployment.md")
        for n, block in enumerate(blocks(page))
        if block[2]
    ],
)
def test_a_recipe_prints_what_is_shown(language, code, shown):
    assert output_of(language, code) == shown


def test_the_recipe_for_books_in_another_currency(fx):
    (command,) = (code for language, code, _ in blocks("docs/tables.md") if language == "sh")
    fx(command.removeprefix("fx-assets"))
    euro = pd.read_csv("march.csv", index_col="currency").loc["EUR"]
    assert (1 / euro["closing_rate"], euro["complete"]) == (pytest.approx(0.8551), True)


def test_the_recipe_for_revisions(server):
    server.edit(str(day := date(2024, 3, 28)), USD="1.0812")
    load_directly(Path("fx_data"), day, day, "ecb")
    shown = output_of(*blocks("docs/tables.md")[-1][:2])
    assert shown == "2024-03-28, USD, 1.081100, 1.081200, ecb\n"


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text()
    names = [
        f.validation_alias or f"FX_{name.upper()}" for name, f in Settings.model_fields.items()
    ]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_long_lived_connection_sees_each_new_day(server):
    (recipe,) = (code for _, code, _ in blocks("docs/tables.md") if "def in_usd" in code)
    exec(recipe, names := {})
    ((day, quotes),) = later_days("2026-11-24").items()
    server.edit(day, **quotes)
    with duckdb.connect("fx_data/fx.duckdb", read_only=True):
        assert names["in_usd"](100, "EUR", day) is None
        load_directly(Path("fx_data"), *[date.fromisoformat(day)] * 2, "frankfurter")
        assert names["in_usd"](100, "EUR", day) == 100 * Decimal(quotes["USD"])
        with duckdb.connect("fx_data/fx.duckdb", read_only=True) as again:
            assert again.sql(f"FROM fx_rates WHERE as_of = '{day}'").fetchall() == []


def test_every_link_within_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), (page.name, target)
            headings = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]
            assert anchor in slugs, (page.name, target, anchor)


def test_the_readme_shows_the_three_assets_as_the_code_has_them():
    """Its lines are the source's, in their order. `...` stands for what is left out."""

    def lines(code):
        return filter(None, ast.unparse(ast.parse(code)).splitlines())

    source = lines((ROOT / "fx_assets/defs/rates/assets.py").read_text())
    for shown in lines(recipe("README.md", "def raw_rates")):
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert any(re.fullmatch(pattern, line) for line in source), shown
