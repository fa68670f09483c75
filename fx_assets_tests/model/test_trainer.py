"""A user's trainer in FX_MODEL, the loop's settings, and a home without a model."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

import fx_assets
from fx_assets.definitions import build_definitions
from fx_assets.errors import FxError, UsageError
from fx_assets.model.backtest import backtest
from fx_assets.model.drift import watch
from fx_assets.model.policy import Situation, retraining_due
from fx_assets.model.promotion import decide, fit_before_holdout, judge
from fx_assets.model.registry import trainer_of
from fx_assets.settings import Settings, load_settings
from fx_assets_tests.conftest import free_port
from fx_assets_tests.model.markets import as_rates, garch_moves
from fx_assets_tests.model.test_production import NAME, materialize, requests_of, shown, told
from fx_assets_tests.model.test_tracking_server import tracking_server
from fx_assets_tests.system.processes import run, serving, wait_for
from fx_assets_tests.test_docs import recipe

TRAINER = "my_trainer:train"
CONSTANT = """
from __future__ import annotations
import mlflow.pyfunc, pandas as pd
{imports}

class Constant(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input: pd.DataFrame, params=None) -> pd.DataFrame:
        {predict}
        multiples = dict(sigma=1, q01=-2.5, q05=-1.6, q95=1.6, q99=2.5)
        bands = {{name: times * {sigma} for name, times in multiples.items()}}
        return pd.DataFrame({{"currency": model_input["currency"].unique(), **bands}})

def train(rows, no_fixings):
    {train}
    return Constant()
"""


@pytest.fixture(autouse=True)
def working_folder(home, tmp_path, monkeypatch):
    (folder := tmp_path / "working").mkdir()
    monkeypatch.chdir(folder)
    # An edit of the same length within one second would not reach the compiled file.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def rates():
    return as_rates(garch_moves(0, 1130, currencies=2))


def constant(imports="", predict="", train="", sigma="0.5", module="my_trainer"):
    path = Path(*module.split(".")).with_suffix(".py")
    path.write_text(CONSTANT.format(imports=imports, predict=predict, train=train, sigma=sigma))
    return trainer_of(Settings(model=f"{module}:train"))


def write_manuals_trainer(stretch=1, predict=""):
    code = recipe("docs/model.md", "def train(").replace(
        "size * times", f"{stretch} * size * times"
    )
    Path("my_trainer.py").write_text(
        code.replace("        newest =", f"        {predict}\n        newest =")
    )


def attempts(fx):
    return json.loads(fx("model history --json").out)


def versions(sql, day):
    return sql(f"SELECT DISTINCT model_version FROM fx_forecasts WHERE as_of = '{day}'")


def test_a_trainer_sees_no_day_that_it_is_judged_on(rates):
    noting = "print(rows['as_of'].max().date(), *rows, *no_fixings, file=seen)"
    trainer = constant(train=f"with open('seen', 'a') as seen: {noting}")
    early, late = rates.index[500].date(), rates.index[-5].date()
    rates = rates.drop(pd.DatetimeIndex([early, late]))
    verdict = judge(rates, fit_before_holdout(rates, {early, late}, trainer), None, {early, late})
    backtest(rates, date(2004, 2, 2), date(2004, 2, 3), {early, late}, trainer=trainer)
    assert Path("seen").read_text().splitlines() == [
        f"{day} as_of currency rate {early}" for day in (rates.index[-121].date(), "2003-12-31")
    ]
    assert verdict.losses.index.equals(rates.index[-120:])


def test_a_model_keeps_its_code_and_that_of_its_package_and_neighbours(rates):
    Path("my_package").mkdir()
    Path("my_package/levels.py").write_text("def level():\n    return 1\n")
    Path("my_neighbour.py").write_text("FACTOR = 2\n")
    parts = {"imports": "import my_neighbour; from . import levels", "module": "my_package.mine"}
    first = constant(**parts, sigma="levels.level() * my_neighbour.FACTOR").fit(rates, ())
    second = constant(**parts, sigma="3").fit(rates, ())
    day = rates.index[-1].date()
    assert [set(each.forecast(rates, day)["sigma"]) for each in (first, second)] == [{2}, {3}]
    assert "pandas==" in (first.folder.path / "requirements.txt").read_text()

    for file in list(Path().rglob("*.py")):
        file.unlink()
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]
    again = first.folder.load("It", first.trained_to, is_builtin=False)
    assert set(again.forecast(rates, day)["sigma"]) == {2}


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({"imports": "import nowhere"}, "cannot be imported: ModuleNotFoundError: No module named"),
        ({"imports": "def ("}, "cannot be imported: SyntaxError"),
        ({"train": r"raise ValueError('no\x1b GPU\nat all')"}, "failed: ValueError: no GPU."),
        ({"train": "raise SystemExit"}, "failed: SystemExit."),
        ({"train": "return rows"}, "returned a DataFrame, not an mlflow.pyfunc.PythonModel."),
        (
            {"train": "Constant.rows = (row for row in rows)"},
            "returned a model that cannot be saved",
        ),
        ({"predict": "import my_trainer"}, "it raised ModuleNotFoundError: import of my_trainer"),
        ({"sigma": "-1"}, "sigma is not above zero for C00, C01"),
    ],
)
def test_a_trainers_fault_is_named(rates, parts, fault):
    with pytest.raises(FxError) as raised:
        constant(**parts).fit(rates, ())
    assert f"trainer {TRAINER} " in str(raised.value) and fault in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FX_MODEL", "my_trainer"),
        ("FX_MODEL", "http://hush@127.0.0.1/a:b"),
        ("FX_PROMOTION_MARGIN", "-1"),
        ("FX_PROMOTION_MARGIN", "nan"),
        ("FX_RETRAIN_EVERY", "59"),
        ("FX_DRIFT_TOLERANCE", "0"),
        ("FX_DRIFT_TOLERANCE", "inf"),
    ],
)
def test_a_bad_setting_is_named(fx, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    error = fx("status", code=2).err
    assert error.startswith(f"{name}: ") and "hush" not in error


def test_each_rule_follows_its_setting(usd, model_2004):
    strict = Settings(promotion_margin=3, retrain_every=60, drift_tolerance=100).model_rules
    days = pd.bdate_range("2020-01-01", periods=120)
    losses = pd.DataFrame({"challenger": [0.97, 0.99] * 60, "champion": 1, "riskmetrics": 1}, days)
    assert decide(losses).promoted and not decide(losses, rules=strict).promoted

    calm = Situation(date(2020, 3, 20), 5000, True, date(2019, 12, 20), fixings_since_attempt=60)
    assert (retraining_due(calm).trigger, retraining_due(calm, strict).trigger) == (None, "age")

    crisis, since = usd["2007":"2008-11"], date(2008, 6, 2)
    made = model_2004.forecast(crisis, since)
    signals = {alarm.signal for alarm in watch(crisis, made, since).alarms}
    assert signals >= {"bands too narrow", "inputs shifted"}
    assert not watch(crisis, made, since, rules=strict).alarms


def test_without_a_model_its_commands_say_so_and_dagster_has_none_of_it(fx, monkeypatch):
    monkeypatch.setenv("FX_MODEL", "None")
    span = "--from 2004-01-02 --to 2004-01-05"
    commands = ["train", "train --dry-run", "challenge . --trained-until 2004-01-02", "rollback"]
    commands += ["history", "outcomes", "ui", f"backtest {span}", f"replay {span}"]
    for line in ("forecast", "risk book.csv", *(f"model {command}" for command in commands)):
        assert "FX_MODEL=none has switched off" in fx(line, code=2).err
    with pytest.raises(UsageError, match="FX_MODEL=none"):
        fx_assets.risk({"EUR": 1})
    definitions = build_definitions(load_settings())
    assert "model" not in {
        node.group_name for node in definitions.resolve_asset_graph().asset_nodes
    }
    jobs = {job.name for job in definitions.resolve_all_job_defs()}
    assert "check_rates" in jobs and not jobs & {"retrain", "forecast_and_watch", "challenge_model"}
    sensors = {sensor.name for sensor in definitions.sensors}
    assert "alert_sensor" in sensors and not sensors & {"drift_sensor", "forecast_sensor"}


@pytest.mark.slow
def test_without_a_model_rates_load_and_the_stored_one_is_kept(trained, fx, sync, stored_days):
    def registry_files():
        return {path: path.stat().st_mtime_ns for path in (trained / "mlflow").rglob("*")}

    before = registry_files()
    program = """import os, sys
os.environ.update(FX_MODEL="none", FX_UNTIL="2004-01-06")
from fx_assets.cli.app import app
for line in ("sync --offline", "check", "status"):
    assert not app(line.split(), standalone_mode=False)
assert not {"mlflow", "sklearn"} & set(sys.modules)"""
    out = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "switched off by FX_MODEL=none" in out and "training_set" not in out
    assert (stored_days()[-1], stored_days("fx_forecasts")) == ("2004-01-06", ["2004-01-02"])
    assert registry_files() == before
    sync("2004-01-06")
    assert stored_days("fx_forecasts") == ["2004-01-02", "2004-01-05", "2004-01-06"]


@pytest.mark.slow
def test_the_manuals_trainer_runs_the_loop_on_a_tracking_server(
    server, trained, fx, sync, sql, tmp_path, monkeypatch
):
    from mlflow import MlflowClient

    write_manuals_trainer()
    uri = f"http://127.0.0.1:{(port := free_port())}"
    settings = {"MLFLOW_TRACKING_URI": uri, "FX_MODEL": TRAINER, "FX_RETRAIN_EVERY": "60"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with tracking_server(tmp_path, port):
        assert "version 1, promoted" in sync("2004-01-02").err
        assert f"Version 1 is by the trainer {TRAINER}." in told(server)[1]
        assert f"version 1, since 2004-01-02, by the trainer {TRAINER}" in fx("status").out
        assert MlflowClient(uri, uri).get_model_version(NAME, "1").tags == {"trainer": TRAINER}
        widths = "SELECT avg(q99 - q01) FROM fx_forecasts WHERE as_of = '{}'"
        ((first,),) = sql(widths.format("2004-01-02"))

        # The routine attempt runs the edited code, and the champion its own.
        write_manuals_trainer(stretch=3)
        monkeypatch.setenv("FX_PROMOTION_MARGIN", "1.5")
        assert "version 2, lost; version 1 kept" in sync("2004-03-26").err
        Path("my_trainer.py").unlink()
        run("sync --offline", FX_UNTIL="2004-03-29")
        assert sql(widths.format("2004-03-29")) == [(pytest.approx(first, rel=0.5),)]
        recorded = [(a["trigger"], a["trainer"], *a["rules"].values()) for a in attempts(fx)]
    assert recorded == [("first", TRAINER, 0.25, 60, 1), ("age", TRAINER, 1.5, 60, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stretch", "decision", "champion", "title"),
    [(1, "promoted", 3, "model promoted"), (3, "kept", 2, "champion kept")],
)
def test_drift_makes_the_sensor_retrain_a_users_model(
    server,
    instance,
    mlflow,
    fx,
    sync,
    sql,
    tmp_path,
    monkeypatch,
    stretch,
    decision,
    champion,
    title,
):
    monkeypatch.setenv("FX_MODEL", TRAINER)
    write_manuals_trainer(stretch=2)
    fx("model train")
    mlflow.set_registered_model_alias(NAME, "production", "2")
    sync("2004-01-02")
    write_manuals_trainer(stretch)
    monkeypatch.setenv("FX_SOURCE", "bundled")
    sync("2004-03-31", "--no-model")
    # This saves the wait for forecast_sensor.
    assert materialize(instance, "fx_forecasts", "drift_report").success
    server.messages.clear()
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 3, 300)
        launched = ui.runs("retrain")[-1]["tags"]
        wait_for(lambda: server.messages and title in server.messages[-1]["title"])
    assert launched["dagster/sensor_name"] == "drift_sensor"
    assert launched["fx/cause"].startswith("Drift (")
    last = attempts(fx)[-1]
    assert (last["trigger"], last["decision"], last["trainer"]) == ("drift", decision, TRAINER)
    assert f"Version 3 is by the trainer {TRAINER}." in server.messages[-1]["message"]
    assert versions(sql, "2004-03-31") == [(champion,)]
    assert "Warning" not in (tmp_path / "log").read_text()

    # The bands of version 2 were too wide, and only version 2 answers for that.
    outcomes = fx("model outcomes").out
    assert "The bands of version 2 were too wide" in outcomes
    assert outcomes.startswith("No stored forecast of version 3") == (champion == 3)
    warnings = " ".join(fx_assets.risk(dict.fromkeys(["EUR", "JPY", "AUD", "CHF"], 1)).warnings)
    assert ("too wide under version 2" in warnings) == (champion == 2)
    assert ("version 2" in warnings) == (champion == 2)


@pytest.mark.slow
def test_a_failing_trainer_is_alerted_and_the_champion_stays(
    server, instance, mlflow, fx, sync, sql, monkeypatch
):
    monkeypatch.setenv("FX_MODEL", TRAINER)
    assert not requests_of(instance, "forecast_sensor")
    monkeypatch.setenv("FX_RETRAIN_EVERY", "60")
    assert requests_of(instance, "forecast_sensor")
    constant(train=r"raise ValueError('no GPU\nsecond line')")
    fault = f"The trainer {TRAINER} failed: ValueError: no GPU. Nothing was registered"
    assert fault in sync("2004-03-26", code=1).err
    title, text = told(server)
    assert title.startswith("run failed") and fault in text
    assert versions(sql, "2004-03-26") == [(1,)]

    write_manuals_trainer(predict="assert model_input['as_of'].max() != pd.Timestamp(2004, 2, 2)")
    assert f"{TRAINER} cannot forecast from 2004-02-02" in fx("model train", code=1).err
    assert len(attempts(fx)) == len(mlflow.search_model_versions()) == 1


@pytest.mark.slow
def test_a_rollback_passes_over_a_version_that_cannot_forecast(
    server, instance, mlflow, fx, sync, sql, monkeypatch
):
    monkeypatch.setenv("FX_MODEL", TRAINER)
    for version in "23":
        constant(predict=r"assert model_input['as_of'].max() < pd.Timestamp(2004, 1, 5), 'old\nx'")
        fx("model train")
        mlflow.set_registered_model_alias(NAME, "production", version)
        sync("2004-01-02")
    sync("2004-01-05", code=1)
    fault = "version {} cannot forecast from 2004-01-05: it raised AssertionError: old."
    status = fx("status").out
    assert f"model:  {NAME} version 3, since 2004-01-02, by the trainer {TRAINER}" in status
    assert f"Model fault:       {NAME} {fault.format(3)}" in status
    assert json.loads(fx("status --json").out)["production_model"]["version"] == 3
    assert fault.format(3) in " ".join(fx_assets.risk({"EUR": 1}).warnings)

    server.messages.clear()
    out = fx("model rollback").out
    assert "from version 3 to version 1" in out and fault.format(2) in out
    title, text = told(server)
    assert title == "model changed" and "Version 1 is by the trainer builtin." in text
    assert versions(sql, "2004-01-05") == [(1,)]
    assert shown(instance, "production_model")["trainer"] == "builtin"
    assert "Model fault" not in fx("status").out


@pytest.mark.slow
def test_every_record_is_of_the_model_that_it_names(trained, mlflow, fx, sync, monkeypatch):
    def page():
        fx("risk book.csv --out page.html")
        return " ".join(Path("page.html").read_text().split())

    Path("book.csv").write_text("currency,amount\nEUR,1000000\n")
    assert "The figures have held" in page() and "by the trainer builtin" in page()

    # Its bands are a fifth as wide as they should be.
    monkeypatch.setenv("FX_MODEL", TRAINER)
    constant(sigma="0.12")
    for command in ("backtest", "backtest --exposures book.csv"):
        out = fx(f"model {command} --from 2003-12-01 --to 2003-12-30").out
        assert f"trainer {TRAINER}." in out and "builtin" not in out and "this model" not in out
    assert out.splitlines()[3].startswith(TRAINER)
    fx("model train")
    mlflow.set_registered_model_alias(NAME, "production", "2")
    sync("2004-01-02")
    by_trainer = page()
    assert "have been too low" in by_trainer and f"2 is by the trainer {TRAINER}" in by_trainer

    monkeypatch.setenv("FX_MODEL", "builtin")
    sync("2004-03-25")
    too_few = page()
    assert "There is no verdict." in too_few and "59 of them can be scored" in too_few
    # At the next fixing an attempt is due, which fails here, so that version 2 stays.
    monkeypatch.setenv("FX_MODEL", "my_trainer:gone")
    sync("2004-03-26", code=1)
    own = page()
    assert "have been too low" in own and "that version 2 itself made" in own


@pytest.mark.slow
def test_a_replay_uses_the_trainer_and_the_settings(history, fx, monkeypatch):
    write_manuals_trainer()
    monkeypatch.setenv("FX_MODEL", TRAINER)
    monkeypatch.setenv("FX_RETRAIN_EVERY", "60")
    monkeypatch.setenv("FX_PROMOTION_MARGIN", "7")
    out = fx("model replay --from 2004-01-02 --to 2004-03-31").out
    assert out.startswith(f"Each model is by the trainer {TRAINER}.")
    # The built-in trainer's first model beats RiskMetrics on these days.
    assert "above that of RiskMetrics" in out
    assert "2004-03-26  kept" in out and "a loss over 7% lower" in out
