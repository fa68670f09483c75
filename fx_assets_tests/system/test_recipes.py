"""The manual's shell recipes, run by bash. Only addresses and paths are replaced."""

import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fx_assets_tests.delivery.conftest import pg, postgres  # noqa: F401
from fx_assets_tests.extra.conftest import pegged
from fx_assets_tests.official.conftest import invented
from fx_assets_tests.stand_in import ecb_history
from fx_assets_tests.system.processes import BIN, ROOT, run, serving, wait_for
from fx_assets_tests.test_docs import blocks, in_shell, output_of, recipe

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def checkout(home, tmp_path, monkeypatch):
    """A folder that is installed already, so the recipes' lines for that are left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FX_HOME")
    Path(".venv").symlink_to(BIN.parent)


def without_install(code):
    return "\n".join(line for line in code.splitlines() if " install" not in line)


def test_loading_checking_and_backing_up():
    assert "version 1" in in_shell(recipe("README.md", "fx-assets status"))
    in_shell(without_install(recipe("docs/commands.md", "--junit")))
    assert ElementTree.parse("checks.xml").find("testsuite").get("failures") == "0"
    said = in_shell(recipe("docs/runbook.md", "fx_backup"))
    assert "promoted" in said and "PASS fx_rates complete" in said


def test_watching_the_sensor_promote_a_model(tmp_path):
    code = recipe("README.md", "fx-demo").replace("/tmp/fx-demo", str(tmp_path / "demo"))
    train, serve = code.splitlines()
    in_shell(train)
    command = "bash", "-c", f'exec env {serve.removesuffix("--port 3001")} "$@"', "bash"
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    with serving(tmp_path / "log", command, env=env) as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 2)
    assert "version 2" in run("status", FX_HOME=str(tmp_path / "demo")).stdout


def test_extra_currencies(server, history_folder, monkeypatch):
    shutil.copytree(history_folder, "fx_data")
    monkeypatch.setenv("FX_UNTIL", "2026-11-23")
    monkeypatch.setenv("FX_SOURCE", "bundled")
    for day in ecb_history():
        bolivars = 250_000 if day < "2018-08-20" else 2.5
        server.extra[day] = pegged(day, {"AED": 3.6725, "SAR": 3.75, "TWD": 31.5, "VES": bolivars})
    assert "= 100.00 USD" in in_shell(recipe("docs/currencies.md", "367.25"))
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "VES")
    run("sync --no-model", code=1)
    assert in_shell(recipe("docs/currencies.md", "Five zeros")) == "Accepted VES on 2018-08-20.\n"


def test_delivering_to_postgres(pg, monkeypatch):  # noqa: F811
    monkeypatch.delenv("FX_PUBLISH_URL")
    monkeypatch.setenv("FX_UNTIL", "1999-01-08")
    code = without_install(recipe("docs/postgres.md", "FX_PUBLISH_URL"))
    example = "postgresql://loader:password@db.example.com:5432/shop"
    assert example in code
    in_shell(code.replace(example, pg.url))
    assert pg("SELECT count(DISTINCT as_of) FROM fx.fx_rates") == [(5,)]


def test_installing_with_pip(tmp_path, sql, monkeypatch):
    monkeypatch.chdir(ROOT)
    in_shell(recipe("docs/deployment.md", "/tmp/fx-env").replace("/tmp/", f"{tmp_path}/"))
    assert sql("SELECT count(*) FROM fx_rates", tmp_path / "fx-home") == [(229_308,)]


def test_a_polish_invoice_and_a_budget(server, history_folder, monkeypatch):
    shutil.copytree(history_folder, "fx_data")
    monkeypatch.setenv("FX_UNTIL", "2024-05-06")
    server.banks["NBP"] = invented("NBP", last="2024-05-06")
    server.banks["NBP"]["2024-05-02"]["EUR"] = "4.3323"
    page = (ROOT / "docs/providers.md").read_text()
    for name, text in re.findall(r"`(\w+\.csv)`[^\n]*\n\n```csv\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    (_, invoice, _), (_, budget, shown), (_, plan, said) = blocks("docs/providers.md")
    in_shell(invoice)
    assert "4332.30,4.3323,2024-05-02,NBP" in Path("in-pln.csv").read_text()
    assert in_shell(budget) == shown
    assert output_of("python", plan) == said
