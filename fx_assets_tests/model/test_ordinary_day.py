"""The shortcuts of an ordinary day give what MLflow and this process would have given."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

from fx_assets.model import standby
from fx_assets.model.registry import Registry
from fx_assets.model.registry.serving import ServingCache
from fx_assets.settings import Settings
from fx_assets_tests.model.test_production import NAME, materialize, shown

SYNC = """
import atexit, sys
from fx_assets.cli.app import main

atexit.register(lambda: print(sorted({"mlflow", "sklearn", "matplotlib"} & sys.modules.keys())))
sys.argv = ["fx-assets", "sync", "--offline"]
main()
"""


@pytest.fixture
def cache(trained):
    registry, cache = (
        Registry(trained / "mlflow", "USD"),
        ServingCache(trained / "mlflow", "USD", None),
    )
    # The entry that came with the copy is of a store in another place.
    assert cache.read() is None
    serving = registry.serving()
    cache.write(serving, cache.digest())
    assert cache.read() == serving
    return cache


@pytest.mark.parametrize("change", ["alias", "tag", "weights", "no weights", "entry"])
def test_any_change_sends_the_next_question_to_mlflow(trained, cache, mlflow, change):
    (weights,) = trained.rglob("model.skops")
    {
        "alias": lambda: mlflow.delete_registered_model_alias(NAME, "production"),
        "tag": lambda: mlflow.set_model_version_tag(NAME, "1", "since", "2004-01-01"),
        "weights": lambda: weights.write_bytes(weights.read_bytes()[:-1]),
        "no weights": weights.unlink,
        "entry": lambda: (trained / "mlflow" / f"{NAME}.json").write_text('{"store": '),
    }[change]()
    assert cache.read() is None


def test_nothing_is_kept_of_a_server_or_of_a_store_that_changed_meanwhile(trained, cache, mlflow):
    assert ServingCache(trained / "mlflow", "USD", "http://127.0.0.1:9").read() is None
    serving, before = cache.read(), cache.digest()
    mlflow.delete_registered_model_alias(NAME, "production")
    cache.write(serving, before)
    assert cache.read() is None


@pytest.mark.parametrize("program", ["true", "false"])
def test_a_standby_that_gives_no_answer_is_done_without(
    trained, cache, usd, model_2004, program, monkeypatch
):
    monkeypatch.delitem(sys.modules, "skops")
    monkeypatch.setattr(sys, "executable", program)
    rates, day = usd[:"2004-01-02"], date(2004, 1, 2)
    with standby.started(Settings(home=trained)):
        made = standby.forecast(cache.read().weights, rates, day)
    expected = model_2004.forecast(rates, day).set_index("currency")["sigma"]
    pd.testing.assert_series_equal(made.set_index("currency")["sigma"], expected)


@pytest.mark.slow
def test_a_day_needs_no_heavy_import_for_the_same_numbers(trained, sync, sql, monkeypatch):
    sync("2004-01-05")
    monkeypatch.setenv("FX_UNTIL", "2004-01-06")
    assert subprocess.check_output([sys.executable, "-c", SYNC], text=True) == "[]\n"
    rows = pd.DataFrame(sql("SELECT as_of, currency, rate FROM fx_rates WHERE currency <> 'USD'"))
    rates = rows.astype({0: "datetime64[ns]"}).pivot(index=0, columns=1, values=2)
    made = Registry(trained / "mlflow", "USD").champion().model.forecast(rates, date(2004, 1, 6))
    stored = sql("SELECT currency, rate_q99 FROM fx_forecasts WHERE as_of = '2004-01-06'")
    assert dict(stored) == pytest.approx(dict(made[["currency", "rate_q99"]].values), rel=1e-12)


@pytest.mark.slow
def test_pictures_are_drawn_weekly_and_on_request_and_linked_in_between(instance, sync):
    def pictures():
        pages = shown(instance, "fx_forecasts"), shown(instance, "drift_report")
        (found,) = {
            (page["picture_of"], name in page, page.get("picture_in_run"))
            for name, page in zip(("bands", "signals"), pages, strict=True)
        }
        return found

    sync("2004-01-05")
    monday = instance.get_runs(limit=1)[0].run_id
    assert pictures() == ("2004-01-05", True, None)
    for day in ("2004-01-06", "2004-01-07"):
        sync(day)
        assert pictures() == ("2004-01-05", False, monday)
    assert materialize(instance, "fx_forecasts", "drift_report").success
    assert pictures() == ("2004-01-07", True, None)
