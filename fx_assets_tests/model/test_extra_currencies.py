"""Extra currencies get bands and count in a book's risk, and have no part in anything else."""

import json

import numpy as np
import pytest

import fx_assets
from fx_assets.errors import FxError
from fx_assets.model.forecaster import PyfuncModel
from fx_assets_tests.model.test_production import shown
from fx_assets_tests.stand_in import ecb_history

pytestmark = pytest.mark.slow


@pytest.fixture
def bank(server, trained, monkeypatch):
    """AED is pegged to the dollar, TWD is ten times SEK, and EGP has only just begun."""
    for day, quotes in ecb_history().items():
        if "2002-06" < day < "2004-02":
            rates = {"AED": 3.6725 * float(quotes["USD"]), "TWD": 10 * float(quotes["SEK"])}
            rates |= {"EGP": 7.5} if day > "2003-12" else {}
            server.extra[day] = {code: f"{rate:.4f}" for code, rate in rates.items()}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD,EGP")
    return server


def test_they_get_bands_when_their_rates_come_and_count_in_risk(
    bank, instance, fx, sql, sync, monkeypatch, tmp_path
):
    ecbs = "FROM fx_forecasts WHERE currency NOT IN ('AED', 'TWD') ORDER BY ALL"
    before = sql(ecbs)
    assert "There are no bands for EGP" in fx("sync").err
    assert sql(ecbs) == before
    sigma = dict(sql("SELECT currency, sigma FROM fx_forecasts"))
    assert sigma["TWD"] == pytest.approx(sigma["SEK"], rel=0.01) and sigma["AED"] < 0.02
    assert "EGP" in shown(instance, "fx_forecasts")["note"]

    crowns, twin = fx_assets.risk({"SEK": 1e6}), fx_assets.risk({"TWD": 1e7, "AED": 1})
    assert twin.var99 == pytest.approx(crowns.var99, rel=0.05)
    assert twin.warnings == (
        "AED moves as if pegged to USD. Its figure assumes that the peg holds.",
    )
    with pytest.raises(FxError, match=r"EGP \(it needs 61 consecutive fixings"):
        fx_assets.risk({"EGP": 1})

    # The ECB's fixing comes hours before the other provider's.
    sync("2004-01-05")
    late = fx_assets.risk({"TWD": 1e7, "EUR": 1})
    assert (str(late.as_of), str(fx_assets.risk({"EUR": 1}).as_of)) == ("2004-01-02", "2004-01-05")
    assert "has no forecast from that of 2004-01-05 yet" in " ".join(late.warnings)
    monkeypatch.setenv("FX_UNTIL", "2004-01-06")
    fx("sync")
    outcomes = "SELECT move FROM fx_forecast_outcomes WHERE currency = '{}' ORDER BY as_of"
    moves = [np.array(sql(outcomes.format(code)), float).ravel() for code in ("TWD", "SEK")]
    assert len(moves[0]) == 3 and moves[0] == pytest.approx(moves[1], nan_ok=True)

    (tmp_path / "book.csv").write_text("currency,amount\nTWD,1000000\nAED,5\n")
    fx("risk --out", tmp_path / "page.html", tmp_path / "book.csv")
    assert 'alt="TWD in its bands"' in (tmp_path / "page.html").read_text()

    fx("model train")
    trained_on = {
        row.data["currency"] for row in shown(instance, "training_set")["preview"].records
    }
    assert "SEK" in trained_on and "TWD" not in trained_on
    assert json.loads(fx("model history --json").out)[-1]["decision"] == "kept"


def test_a_days_sync_asks_the_model_about_them_once(bank, fx, sql, monkeypatch):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD")
    fx("sync")
    forecast, with_extras = PyfuncModel.forecast, []

    def noted(model, rates, *rest):
        with_extras.append("TWD" in rates)
        return forecast(model, rates, *rest)

    monkeypatch.setattr(PyfuncModel, "forecast", noted)
    monkeypatch.setenv("FX_UNTIL", "2004-01-05")
    fx("sync")
    assert with_extras.count(True) == 1
    days = sql("SELECT as_of::VARCHAR FROM fx_forecasts WHERE currency = 'TWD' ORDER BY ALL")
    assert days == [("2004-01-02",), ("2004-01-05",)]


def test_a_first_model_gives_them_bands_in_its_own_run(bank, fx, monkeypatch, tmp_path):
    monkeypatch.setenv("FX_HOME", str(tmp_path / "new"))
    said = fx("sync").err
    assert "version 1, promoted" in said and "Forecasting" not in said
    assert "TWD" in fx("forecast").out
