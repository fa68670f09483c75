from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from fx_assets.errors import FxError
from fx_assets.model.drift import situation, watch
from fx_assets.model.policy import retraining_due
from fx_assets.model.promotion import decide, fit_before_holdout, judge
from fx_assets_tests.model import trials
from fx_assets_tests.model.markets import ecb

MARCH = date(2020, 3, 20)
DAYS = pd.bdate_range("2020-01-01", periods=120)


def trigger(rates, champion, since, last_attempt):
    drift = watch(rates, champion.forecast(rates, since), since)
    return retraining_due(situation(rates, drift, last_attempt)).trigger


def test_march_2020_replaces_a_champion_from_2004(usd, model_2004, model_2020):
    made, rates = date(2004, 1, 2), usd[: str(MARCH)]
    assert judge(usd[: str(made)], model_2004, None).promoted
    assert trigger(rates, model_2004, made, made) == "drift"
    verdict = judge(rates, model_2020, model_2004)
    assert verdict.promoted
    assert verdict.scores["gain_pct"] == pytest.approx(4.8, abs=0.5)
    assert verdict.losses.index.equals(rates.index[-120:])
    assert model_2020.trained_to == rates.index[-121].date()
    assert trigger(rates, model_2020, MARCH, MARCH) is None


def test_march_2020_keeps_a_champion_from_2019(usd, model_2020):
    made, rates = date(2019, 6, 28), usd[: str(MARCH)]
    champion = fit_before_holdout(usd[: str(made)])
    assert judge(usd[: str(made)], champion, None).promoted
    assert trigger(rates, champion, made, made) == "drift"
    assert not judge(rates, model_2020, champion).promoted
    assert trigger(rates, champion, made, MARCH) is None


@pytest.mark.slow
@pytest.mark.parametrize("base", ["USD", "EUR", "JPY"])
def test_a_first_model_on_the_full_history_is_promoted(base):
    assert judge(ecb(base), fit_before_holdout(ecb(base)), None).promoted


@pytest.mark.parametrize(("unseen", "promoted"), [(0, False), (59, False), (90, True)])
def test_days_that_the_champion_trained_on_do_not_count(usd, model_2004, unseen, promoted):
    rates = usd[:"2004-01-02"]
    bad = replace(model_2004, scale=0.3, trained_to=rates.index[-1 - unseen].date())
    verdict = judge(rates, model_2004, bad)
    assert list(verdict.losses.index) == list(rates.index[len(rates) - unseen :])
    assert verdict.promoted == promoted


def test_a_bad_first_model_is_refused(usd, model_2004):
    verdict = judge(usd[:"2004-01-02"], replace(model_2004, scale=0.3), None)
    assert not verdict.promoted
    assert "above that of RiskMetrics" in verdict.reason


@pytest.mark.parametrize(
    ("gain", "noise", "promoted"), [(0.01, 0.01, True), (0.002, 0.001, False), (0.01, 1, False)]
)
def test_a_win_must_be_both_large_and_sure(gain, noise, promoted):
    challenger = 1 - gain + noise * np.sin(np.arange(120) * np.pi / 30)
    losses = pd.DataFrame({"challenger": challenger, "champion": 1.0, "riskmetrics": 1.0})
    assert decide(losses.set_axis(DAYS)).promoted == promoted


def test_a_verdict_names_the_versions_and_the_days():
    losses = pd.DataFrame({"challenger": 1.02, "champion": 1.0, "riskmetrics": 1.0}, DAYS)
    assert decide(losses, (5, 3)).reason.startswith(
        "On 120 unseen fixings, 2020-01-01 to 2020-06-16, the band loss of version 5 was 2.00% "
        "above that of version 3. DM, its lead in standard errors"
    )
    assert "neither version 5 nor version 3" in decide(losses[:10], (5, 3)).reason


def test_a_short_history_is_named(usd):
    with pytest.raises(FxError, match="needs 1,120 fixings of history, and there are 1,119"):
        fit_before_holdout(usd.iloc[:1119])


def test_a_worse_challenger_loses():
    assert not any(map(trials.worse_challenger_wins, range(0, 20, 2)))
