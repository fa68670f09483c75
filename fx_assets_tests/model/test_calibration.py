import numpy as np
import pandas as pd
import pytest

from fx_assets.model.calibration import by_currency, summarize
from fx_assets.model.scores import NORMAL_QUANTILES


def outcomes(volatilities, fixings=120, seed=0):
    """Bands made for a volatility of 1, and moves that had these."""
    index = [pd.bdate_range("2020-01-01", periods=fixings), list(volatilities)]
    rows = pd.MultiIndex.from_product(index, names=["target_day", "currency"]).to_frame(index=False)
    move = np.random.default_rng(seed).normal(0, rows["currency"].map(volatilities))
    bands = np.array(["q01", "q05", None, "q95", "q99"])
    return rows.assign(move=move, broke=bands[np.searchsorted(NORMAL_QUANTILES, move)])


def test_each_kind_of_currency_gets_its_verdict():
    records = by_currency(outcomes({"CALM": 0.4, "PEG": 0.001, "SOUND": 1, "WILD": 2}))
    assert [r.verdict for r in records] == ["too wide", "held", "held", "too narrow"]
    assert records[0].last_outside_1_99 is None and records[3].outside_1_99 > 20
    assert summarize(records, 3).startswith(
        "The bands of version 3 were too narrow for WILD, and too wide for CALM. "
        "They held for 2 of 4"
    )


def test_sound_bands_are_seldom_faulted():
    records = by_currency(outcomes({f"C{n}": 1 for n in range(600)}))
    assert sum(record.verdict != "held" for record in records) <= 9


@pytest.mark.parametrize(("volatility", "verdict"), [(1, "too few to say"), (20, "too narrow")])
def test_a_short_record_says_only_what_it_can(volatility, verdict):
    assert by_currency(outcomes({"ONE": volatility}, fixings=8))[0].verdict == verdict


def test_a_fault_names_the_band_that_failed():
    rows = outcomes({"CALM": 0.4, "TAILS": 0.4})
    rows.loc[rows.index[rows["currency"] == "TAILS"][:10], "broke"] = "q99"
    calm, tails = by_currency(rows)
    assert (calm.verdict, calm.failed_band) == ("too wide", ("5-95%", 0))
    assert (tails.verdict, tails.failed_band) == ("too narrow", ("1-99%", 10))
