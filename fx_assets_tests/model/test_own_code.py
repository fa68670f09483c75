"""A version runs the code that it was trained with, whatever is installed later."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

from fx_assets.model.registry import Registry
from fx_assets_tests.system.processes import ROOT
from fx_assets_tests.test_registry import client

NAME = "fx_risk_usd"
DAYS = ["2004-01-02", "2004-01-05", "2004-01-06"]


def run_in(folder, line, until):
    """The command, with the package that lies in this folder."""
    command = [sys.executable, "-c", "from fx_assets.cli.app import main; main()", *line.split()]
    env = os.environ | {"FX_UNTIL": until}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def edit(tmp_path):
    """Changes a copy of the package in `tmp_path`."""
    shutil.copytree(ROOT / "fx_assets", tmp_path / "fx_assets")

    def change(module, old, new):
        path = tmp_path / "fx_assets" / "model" / module
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return change


def stored_sigmas(sql, day):
    return dict(sql(f"SELECT currency, sigma FROM fx_forecasts WHERE as_of = '{day}'"))


def sigmas(model, rates, day):
    made = model.forecast(rates[:day], date.fromisoformat(day))
    return pytest.approx(dict(zip(made["currency"], made["sigma"], strict=True)), rel=1e-9)


@pytest.mark.slow
def test_changed_features_and_another_estimator_belong_to_their_own_version(
    trained, edit, tmp_path, usd, model_2004, sql, sync, mlflow
):
    (tmp_path / "fx_assets/model/weeks.py").write_text("FORTNIGHT = 10\n")
    edit("features.py", "np.log(size),", "np.log(size) + 1, returns.size(weeks.FORTNIGHT),")
    edit(
        "features.py", "import numpy as np", "import numpy as np\nfrom fx_assets.model import weeks"
    )
    edit("estimator.py", "import HistGradientBoostingRegressor", "import ExtraTreesRegressor")
    edit("estimator.py", "Regressor(**TREES)", "Regressor(3, max_depth=3, random_state=0)")
    edit("estimator.py", "HistGradientBoosting", "ExtraTrees")
    edit("estimator.py", "trees", "forest")

    run_in(tmp_path, "sync --offline", DAYS[1])
    assert stored_sigmas(sql, DAYS[1]) == sigmas(model_2004, usd, DAYS[1])

    assert "of version 2 was" in run_in(tmp_path, "model train", DAYS[1])
    mlflow.set_registered_model_alias(NAME, "production", "2")
    sync(DAYS[2])
    assert sql(f"SELECT DISTINCT model_version FROM fx_forecasts WHERE as_of = '{DAYS[2]}'") == [
        (2,)
    ]
    assert stored_sigmas(sql, DAYS[2]) != sigmas(model_2004, usd, DAYS[2])


@pytest.mark.slow
def test_a_version_takes_many_days_and_days_without_a_fixing(trained, usd, model_2004):
    rates, closed = usd[:"2004-01-09"].drop("2004-01-07"), {date(2004, 1, 7)}
    model = Registry(trained / "mlflow", "USD").champion().model
    made = model.forecast(rates, date(2004, 1, 2), closed)
    assert model.parameters == {"since", "no_fixings"}
    assert sorted(set(made["target_day"].dt.day)) == [5, 6, 8, 9, 12]
    pd.testing.assert_frame_equal(made, model_2004.forecast(rates, date(2004, 1, 2), closed))


@pytest.mark.slow
def test_a_version_that_lacks_a_library_is_not_called_damaged_or_replaced(trained, fx):
    (code,) = trained.rglob("estimator.py")
    code.write_text(f"import a_library_that_is_gone\n{code.read_text()}")
    error = fx("model train", code=1).err
    assert "version 1 cannot be loaded here: ModuleNotFoundError: No module named 'a_lib" in error
    assert len(json.loads(fx("model history --json").out)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("commit", ["003f171", "594badc", "65bc103"])
def test_a_released_version_goes_on_forecasting(
    commit, server, home, tmp_path, fx, sql, monkeypatch, stored_days
):
    archive = subprocess.check_output(["git", "archive", commit, "fx_assets"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    run_in(tmp_path, "sync --offline", DAYS[0])
    first = sql("FROM fx_forecasts ORDER BY ALL")
    shutil.copytree(home, tmp_path / "stayed")
    with monkeypatch.context() as patch:
        patch.setenv("FX_HOME", str(tmp_path / "stayed"))
        run_in(tmp_path, "sync --offline", DAYS[2])

    monkeypatch.setenv("FX_UNTIL", DAYS[2])
    fx("sync --offline")
    assert stored_days("fx_forecasts") == DAYS
    assert sql(f"FROM fx_forecasts WHERE as_of = '{DAYS[0]}' ORDER BY ALL") == first
    every = "FROM fx_forecasts ORDER BY ALL"
    assert sql(every) == sql(every, tmp_path / "stayed")

    # The version takes such a day for a gap, but the product knows which day comes next.
    del server.days["2004-01-07"]
    monkeypatch.setenv("FX_UNTIL", "2004-01-07")
    fx("no-fixing 2004-01-07 --reason strike")
    monkeypatch.setenv("FX_UNTIL", "2004-01-08")
    fx("sync")
    assert stored_days("fx_forecasts") == [*DAYS, "2004-01-08"]

    (entry,) = json.loads(fx("model history --json").out)
    assert entry["trainer"] == "builtin" and "by the trainer builtin" in fx("status").out
    if commit == "65bc103":
        return
    # The run of an earlier release has the record in tags alone.
    assert (entry["decision"], entry["package_version"]) == ("promoted", "")
    mlflow = client(Registry(home / "mlflow", "USD"))
    for tag in ("reason", "as_of"):
        mlflow.delete_tag(entry["run_id"], tag)
    unexplained = entry | {"reason": "No reason is on record."}
    assert json.loads(fx("model history --json").out) == [unexplained]
