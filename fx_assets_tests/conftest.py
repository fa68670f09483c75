import os
import re
import shutil
import socket
import sys
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import duckdb
import pytest

from fx_assets import calendar
from fx_assets.cli.app import main
from fx_assets.defs.instance import open_instance
from fx_assets.home import Home
from fx_assets.providers import ECB
from fx_assets.rates import loading
from fx_assets.settings import Settings
from fx_assets_tests.stand_in import StandIn


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new FX_HOME. Sources point at a closed loopback port, so no test calls a live host."""
    for name in list(os.environ):
        if name.startswith(("FX_", "DAGSTER_")) or re.fullmatch("MLFLOW_.*_URI", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FX_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FX_RETRY_SECONDS", "0.001")
    monkeypatch.setenv("FX_FRANKFURTER_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("FX_ECB_URL", "http://127.0.0.1:9/hist.zip")
    return tmp_path / "home"


@pytest.fixture
def server(home, monkeypatch):
    with StandIn() as stand_in:
        monkeypatch.setenv("FX_SOURCE", "frankfurter")
        monkeypatch.setenv("FX_FRANKFURTER_URL", stand_in.url)
        monkeypatch.setenv("FX_ECB_URL", f"{stand_in.url}/hist.zip")
        monkeypatch.setenv("FX_NOTIFY_URLS", f"json://127.0.0.1:{stand_in.server_port}")
        yield stand_in


@pytest.fixture
def clock(monkeypatch):
    """Sets the time in Frankfurt, for this process."""

    def set_to(moment):
        now = datetime.fromisoformat(moment).replace(tzinfo=calendar.FRANKFURT)
        monkeypatch.setattr(calendar, "now", lambda: now)

    return set_to


@pytest.fixture(scope="session")
def samples():
    if not (folder := os.environ.get("RECORDED_SAMPLES")):
        pytest.skip("RECORDED_SAMPLES does not name the folder of recorded replies")
    return Path(folder)


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def fx(capsys, monkeypatch):
    """Runs `fx-assets` in this process, and insists on an exit code."""

    def run(line, *more, code=0):
        monkeypatch.setattr(sys, "argv", ["fx-assets", *line.split(), *map(str, more)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        result = Result(ended.value.code or 0, *capsys.readouterr())
        assert result.code == code, result
        assert "Traceback" not in result.err
        return result

    return run


@pytest.fixture(scope="session")
def empty_instance(tmp_path_factory):
    open_instance(folder := tmp_path_factory.mktemp("empty")).dispose()
    return folder / "dagster"


@pytest.fixture
def seed_instance(home, empty_instance):
    """Gives the home a copy of an empty Dagster instance, which takes half a second to make."""
    return lambda: (home / "dagster").exists() or shutil.copytree(empty_instance, home / "dagster")


@pytest.fixture
def load(fx, seed_instance):
    def run(first, last, *more, code=0):
        seed_instance()
        return fx(f"sync --no-model --from {first} --to {last}", *more, code=code)

    return run


@pytest.fixture
def sql(home):
    def rows(query, folder=None):
        with duckdb.connect() as con:
            path = folder or Path(os.environ["FX_HOME"])
            con.execute(f"ATTACH '{path}/fx.duckdb' (READ_ONLY); USE fx")
            return con.execute(query).fetchall()

    return rows


@pytest.fixture
def stored_days(sql):
    return lambda table="fx_rates": [
        str(day) for (day,) in sql(f"SELECT DISTINCT as_of FROM {table} ORDER BY 1")
    ]


def load_directly(folder, first, last, source="bundled"):
    """What a run and its follow-ups do, without the cost of Dagster. Returns the warnings."""
    home, warnings = Home(Settings(home=folder)), []
    loading.fetch(home, ECB, (first, last), source, warnings.append)
    loading.publish(home, ECB, (date.min, date.max))
    return warnings


def load_history(folder, last=date(2026, 11, 23), first=calendar.FIRST_DAY):
    load_directly(folder, first, last)


@pytest.fixture(scope="session")
def history_folder(tmp_path_factory):
    load_history(folder := tmp_path_factory.mktemp("history"))
    return folder


@pytest.fixture
def history(home, history_folder, monkeypatch):
    """FX_HOME with the whole history, shared by the tests that only read."""
    monkeypatch.setenv("FX_HOME", str(history_folder))
    return history_folder
