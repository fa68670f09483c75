"""Every command and program on the pages about the model, risk and books runs as written."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from fx_assets_tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.slow
DAY = "2024-04-02"


@pytest.fixture(autouse=True)
def checkout(home, tmp_path, monkeypatch):
    """The folder in which a reader types the commands, with the files that the pages name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FX_HOME")
    monkeypatch.setenv("FX_UNTIL", DAY)
    book = re.search(r"```csv\n(.*?)```", (ROOT / "docs/risk.md").read_text(), re.DOTALL)[1]
    Path("book.csv").write_text(book)
    invoice = {"Net": [250], "Currency": ["EUR"], "Invoice date": [date(2023, 11, 22)]}
    pd.DataFrame(invoice).to_excel("invoices.xlsx", index=False)


def run_page(fx, page, monkeypatch):
    """What the page's Python programs print. A command must print what the page shows."""
    printed = []
    for language, code, shown in blocks(page):
        if "def train(" in code:
            Path("my_trainer.py").write_text(code)
        elif language == "python":
            printed.append(subprocess.check_output([sys.executable, "-c", code], text=True))
        for line in code.splitlines() if language == "sh" else []:
            program, *arguments = shlex.split(line)
            if program == "export":
                monkeypatch.setenv(*arguments[0].split("="))
                continue
            assert program == "fx-assets"
            out = fx("", *arguments).out
            if shown:
                assert without_estimates(out) == without_estimates(shown)
    return printed


def without_estimates(text):
    """A fitted model may differ a little between machines, so only a first digit is compared."""
    return re.sub(r"(?<![\d,])(\d)\d{1,2},\d{3}(?!,)", r"\1", text)


def test_the_pages_about_risk_and_the_model(fx, monkeypatch):
    fx("sync --offline")
    (risk,) = run_page(fx, "docs/risk.md", monkeypatch)
    assert re.fullmatch(r"\d+,\d{3} USD by 2024-04-09\n", risk)
    assert len(pd.read_csv("record.csv")) == 255 and "<img" in Path("risk.html").read_text()
    _, bands = run_page(fx, "docs/model.md", monkeypatch)
    assert "2024-04-03" in bands and "JPY" in bands
    assert set(pd.read_csv("forecasts.csv")["model_version"]) == {2023}
    assert Path("replay.png").read_bytes().startswith(b"\x89PNG")
    trainers = [entry["trainer"] for entry in json.loads(fx("model history --json").out)]
    assert trainers == ["builtin", "builtin", "my_trainer:train", "challenge"]


def test_the_page_about_books(fx, history_folder, sql, monkeypatch):
    shutil.copytree(history_folder, "fx_data")
    for page in ("docs/books.md", "docs/files.md"):
        run_page(fx, page, monkeypatch)
    assert pd.read_excel("converted.xlsx")["converted"].tolist() == [217.58]
    assert "Period rates" in pd.ExcelFile("march.xlsx").sheet_names
    reasons = sql("SELECT reopen_reason FROM fx_close_history", Path("fx_data"))
    assert ("The ECB corrected GBP",) in reasons
