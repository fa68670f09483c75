"""A user's own model at the promotion gate."""

import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import fx_assets
from fx_assets import remedies
from fx_assets.errors import FxError
from fx_assets.model.forecaster import PyfuncModel, UnusableModelError
from fx_assets.model.promotion import holdout
from fx_assets.model.registry import Registry
from fx_assets.model.scores import NORMAL_QUANTILES, QUANTILES
from fx_assets_tests.model.markets import as_rates, garch_moves
from fx_assets_tests.model.test_production import NAME, history, shown
from fx_assets_tests.system.processes import serving, wait_for

# Each model has this text under the same name, so a mix-up of their code would show.
CODE = """
import numpy as np, pandas as pd

class Bands:
    def predict(self, rows, params=None):
        rates = rows.pivot(index="as_of", columns="currency", values="rate")
        sigma = (100 * np.log(rates.tail(100)).diff()).ewm(span=40).std().iloc[-1] + 0.005
        {body}
        multiples = {{"sigma": 1, "q01": -2.5, "q05": -1.6, "q95": 1.6, "q99": 2.5}}
        bands = pd.DataFrame({{name: sigma * times for name, times in multiples.items()}})
        return bands.rename_axis("currency").reset_index()

def _load_pyfunc(path):
    return Bands()
"""
UNTIL = "--trained-until 2003-10-01"


@pytest.fixture
def model(tmp_path):
    def save(name, body="", **options):
        import mlflow.pyfunc

        (code := tmp_path / f"{name} code" / "my_bands.py").parent.mkdir()
        code.write_text(CODE.format(body=body))
        folder = tmp_path / name
        mlflow.pyfunc.save_model(
            folder, loader_module="my_bands", code_paths=[code], pip_requirements=[], **options
        )
        return folder

    return save


@pytest.fixture
def better(model, usd, tmp_path):
    """It has been told the size of each next move, as no honest model is sure to win."""
    (100 * np.log(usd[:"2004"]).diff().shift(-1).abs()).to_parquet(sizes := tmp_path / "sizes")
    told = f"pd.read_parquet('{sizes}').loc[rates.index[-1]]"
    return model("better", f"sigma = 0.5 * (sigma + {told}.fillna(sigma))")


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def usual(rows, params):
    codes = rows["currency"].unique()
    bands = dict(zip(QUANTILES, NORMAL_QUANTILES, strict=True))
    return pd.DataFrame({"currency": codes, "sigma": 1.0, **bands})


def outsider(predict, parameters=()):
    return PyfuncModel("Mine", date(2000, 1, 1), predict, set(parameters), is_builtin=False)


@pytest.fixture(scope="module")
def rates():
    return as_rates(garch_moves(0, 200, currencies=3))


def test_a_model_never_sees_a_later_day_even_if_it_offers_to_do_many(rates):
    seen = []

    def recording(rows, params):
        seen.append((rows["as_of"].max(), len(rows), params))
        answer = usual(rows, params)
        rows["rate"] = 0.0
        return answer

    before = rates.copy()
    scored = holdout(rates, outsider(recording, ["since", "no_fixings"]), None)
    days = enumerate(rates.index[-121:], start=80)
    assert seen == [(day, 3 * count, {"no_fixings": []}) for count, day in days]
    assert len(scored.losses) == 120 and rates.equals(before)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda b: b.assign(q99=[3, np.nan, 3]), "a value is not a finite number for C01"),
        (lambda b: b.assign(q01=[-np.inf, -3, "low"]), "not a finite number for C00, C02"),
        (lambda b: b.assign(q05=[-1, -1, 2]), "the quantiles are out of order for C02"),
        (lambda b: b.assign(sigma=[0, 1, 1]), "sigma is not above zero for C00"),
        (lambda b: b.assign(sigma=0.01), "sigma does not fit the bands"),
        (lambda b: b[1:], "it has no row for C00"),
        (lambda b: b[:0], "it has no row for C00, C01, C02"),
        (lambda b: b.iloc[[0, 1, 1, 2]], "it has more than one row for C01"),
        (lambda b: b.drop(columns="q95"), "its output needs one column q95"),
        (lambda b: b.to_numpy(), "it returned a ndarray, not a pandas frame"),
        (lambda b: b["nothing"], "it raised KeyError: 'nothing'"),
        (lambda b: sys.exit(0), "it raised SystemExit"),
    ],
)
def test_a_fault_is_named_with_its_day(rates, change, fault):
    faulty = outsider(lambda rows, params: change(usual(rows, params)))
    with pytest.raises(
        UnusableModelError, match=f"Mine cannot forecast from 2000-09-01: .*{fault}"
    ):
        faulty.forecast(rates, date(2000, 9, 1))


def test_other_rows_and_their_order_do_not_matter(rates):
    def untidy(rows, params):
        bands = usual(rows, params).assign(sigma=[1.0, 1.1, 1.2], note="mine")
        return pd.concat([bands[::-1], pd.DataFrame({"currency": ["DEM"]})])

    made = outsider(untidy).forecast(rates, rates.index[-1].date())
    assert made[["currency", "sigma"]].values.tolist() == [["C00", 1], ["C01", 1.1], ["C02", 1.2]]
    assert list(made["rate_q99"]) == pytest.approx(list(rates.iloc[-1] * np.exp(0.0232635)))


def test_two_models_with_a_module_of_the_same_name_each_run_their_own(model, rates, tmp_path):
    registry = Registry(tmp_path / "mlflow", "USD")
    folders = [registry.fetch(str(model(f"m{n}", f"sigma[:] = {n}"))) for n in (1, 2)]
    loaded = [f.load("Mine", date(2000, 1, 1), is_builtin=False) for f in folders]
    day = rates.index[-1].date()
    assert [set(each.forecast(rates, day)["sigma"]) for each in loaded] == [{1}, {2}]


@pytest.mark.slow
def test_uris_are_looked_up_in_the_homes_store(trained, mlflow, model, tmp_path, monkeypatch):
    (working := tmp_path / "working").mkdir()
    monkeypatch.chdir(working)
    registry, folder = Registry(trained / "mlflow", "USD"), model("mine")
    experiment = mlflow.create_experiment("mine", str(tmp_path / "artifacts"))
    run = mlflow.create_run(experiment).info.run_id
    logged = mlflow.create_logged_model(experiment, "bands", run).model_id
    mlflow.log_model_artifacts(logged, str(folder))
    mlflow.create_registered_model("mine")
    mlflow.create_model_version("mine", mlflow.get_logged_model(logged).artifact_location)
    mlflow.set_registered_model_alias("mine", "best", "1")
    names = (logged, "mine/1", "mine@best", "mine/latest")
    for uri in (*(f"models:/{name}" for name in names), f"runs:/{run}/bands", folder.as_uri()):
        copy = registry.fetch(uri)
        assert (copy.path / "code" / "my_bands.py").exists()
    for uri in ("models:/mine/2", "models:/none@best", "models:/m-0", "runs:/0/bands"):
        with pytest.raises(FxError, match=f"There is no {uri} in the MLflow store"):
            registry.fetch(uri)
    for uri in ("models:/mine@worst", "models:/mine/one", f"runs:/{run}/none"):
        with pytest.raises(FxError):
            registry.fetch(uri)
    assert not list(working.iterdir())


@pytest.mark.slow
def test_a_fault_and_a_dry_run_record_nothing(trained, fx, model, mlflow, tmp_path):
    mlflow.search_experiments()
    attempts = fx("model history --json").out
    before = files(trained)
    out = fx(f"model challenge {UNTIL} --dry-run", model("wide", "sigma *= 3")).out
    assert "holdout_days" in out and "would lose: On 64 unseen fixings, 2003-10-02 to" in out
    assert files(trained) == before

    late = model("late", "sigma['JPY'] *= np.nan if len(rates) > 1220 else 1")
    assert "not a finite number for JPY" in fx(f"model challenge {UNTIL}", late, code=1).err
    assert "needs a file MLmodel" in fx(f"model challenge {UNTIL}", tmp_path, code=1).err
    refusal = fx(f"model challenge {UNTIL} http://me:hush@127.0.0.1:9/model", code=2).err
    assert "no password" in refusal and "hush" not in refusal
    assert fx("model history --json").out == attempts
    assert len(mlflow.search_model_versions()) == 1


@pytest.mark.slow
def test_a_dry_run_gives_the_verdict_that_training_then_records(trained, fx, sync):
    sync("2004-01-09")
    fx("model history")
    before = files(trained)
    verdict = fx("model train --dry-run").out.splitlines()[-1].partition(": ")[2]
    assert files(trained) == before
    assert verdict.replace("the challenger", "version 2") in fx("model train").out


@pytest.mark.slow
def test_a_worse_model_loses_and_a_better_one_serves_until_it_is_rolled_back(
    server, instance, mlflow, fx, sql, model, better, tmp_path, monkeypatch
):
    run = mlflow.create_run(mlflow.create_experiment("mine", str(tmp_path / "mine"))).info.run_id
    mlflow.log_artifacts(run, model("wide", "sigma *= 3"), "model")
    assert "version 2, lost; version 1 kept" in fx(f"model challenge {UNTIL} runs:/{run}/model").out
    assert "Only 0 fixings" in fx("model challenge --trained-until 2005-01-01", better).out
    before = fx_assets.risk({"EUR": 1e6})

    monkeypatch.setenv("FX_SOURCE", "bundled")
    monkeypatch.setenv("FX_UNTIL", "2004-01-06")
    fx("sync --no-model")
    with serving(tmp_path / "log") as ui:

        def launch(uri):
            config = {"uri": uri, "trained_until": "2003-10-01"}
            return ui.ask(
                """mutation($config: RunConfigData) { launchRun(executionParams: {
                    runConfigData: $config,
                    selector: {jobName: "challenge_model", repositoryName: "__repository__",
                    repositoryLocationName: "fx_assets.definitions"}}) {
                        __typename ... on PythonError { errorChain { error { message } } } } }""",
                config={"ops": {"challenge": {"config": config}}},
            )

        assert "no password or token" in str(launch("http://hush4711@127.0.0.1:9/model"))
        launch(str(better))
        newest = "SELECT DISTINCT model_version FROM fx_forecasts WHERE as_of = '2004-01-06'"
        wait_for(lambda: sql(newest) == [(4,)])
        wait_for(lambda: {run["status"] for run in ui.runs()} == {"SUCCESS"})
    assert not any(b"hush4711" in content for content in files(tmp_path).values())
    assert history(fx)[1:] == [("challenge", "kept")] * 2 + [("challenge", "promoted")]
    page = shown(instance, "production_model")
    assert (page["version"], page["holdout_days"], page["dm"]) == (4, 66, round(page["dm"], 2))

    # The version has its own copy of the files.
    better.rename(tmp_path / "gone")
    monkeypatch.setenv("FX_UNTIL", "2004-01-08")
    fx("sync")
    assert shown(instance, "drift_report")["version"] == 4
    assert shown(instance, "drift_report")["bands too wide"] > 0
    assert (before.model_version, fx_assets.risk({"EUR": 1e6}).model_version) == (1, 4)
    assert "version 5, lost; version 4 kept" in fx("model train").out
    assert "from version 4 to version 1" in fx("model rollback").out


@pytest.mark.slow
def test_a_model_that_has_lost_does_not_put_off_retraining(trained, fx, sync, model):
    sync("2004-01-05")
    fx("model challenge --trained-until 2004-01-02", model("new"))
    assert history(fx)[-1] == ("challenge", "kept")
    assert "the next routine attempt is 249 fixings away" in fx("status").out


@pytest.mark.slow
def test_nothing_is_promoted_over_a_champion_that_it_did_not_meet(trained, mlflow, model, fx):
    uri = f"sqlite:///{trained}/mlflow/mlflow.db"
    removal = (
        f"MlflowClient('{uri}', '{uri}').delete_registered_model_alias('{NAME}', 'production')"
    )
    meddler = model("meddler", f"from mlflow import MlflowClient; {removal}")
    error = fx("model challenge --trained-until 2004-01-02", meddler, code=1).err
    assert "was moved before the challenger was judged" in error
    assert history(fx)[1:] == [("by hand", "removed"), ("challenge", "abandoned")]


def test_an_extra_currency_with_a_faulty_row_only_goes_without(rates):
    faulty = outsider(lambda rows, params: usual(rows, params).assign(sigma=[1, 0, 1])[:2])
    made = replace(faulty, may_leave_out=True).forecast(rates, rates.index[-1].date())
    assert list(made["currency"]) == ["C00"]


@pytest.mark.slow
def test_a_champion_that_breaks_later_is_named_and_can_be_rolled_back(
    trained, mlflow, model, fx, sync, stored_days
):
    brittle = model("brittle", "assert rates.index[-1].day != 5, 'not on the fifth'")
    fx("model challenge --trained-until 2004-01-02", brittle)
    mlflow.set_registered_model_alias(NAME, "production", "2")
    fault = "version 2 cannot forecast from 2004-01-05: it raised AssertionError: not on the fifth"
    assert f"{fault}. To leave this model, {remedies.ROLL_BACK}" in sync("2004-01-06", code=1).err
    assert fault in fx("status").out
    assert "from version 2 to version 1" in fx("model rollback").out
    assert stored_days("fx_forecasts") == ["2004-01-02", "2004-01-05", "2004-01-06"]
