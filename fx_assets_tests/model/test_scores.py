import numpy as np
import pandas as pd
import pytest

from fx_assets.model.returns import Returns
from fx_assets.model.scores import diebold_mariano, outcomes, summary
from fx_assets_tests.model.markets import as_rates


def test_band_loss_by_hand():
    rates = as_rates(np.array([[0.0], *[[0.5], [-0.5]] * 40, [2.0]]))
    forecasts = pd.DataFrame(
        {"as_of": rates.index[-2:], "currency": "C00", "sigma": 1.0}
        | {"q01": -3.0, "q05": -1.0, "q95": 1.0, "q99": 3.0}
    )
    scored = outcomes(Returns(rates), forecasts)
    assert scored["day"].tolist() == [rates.index[-1]]
    ours = (0.01 * 5 + 0.05 * 3 + 0.95 * 1 + 0.01 * 1) / 4 / 0.5
    z95, z99 = 1.644854 / 2, 2.326348 / 2
    theirs = (0.01 * (2 + z99) + 0.05 * (2 + z95) + 0.95 * (2 - z95) + 0.99 * (2 - z99)) / 4 / 0.5
    scores = summary(scored)
    assert scores["band_loss"] == pytest.approx(ours)
    assert scores["skill_pct"] == pytest.approx(100 * (1 - ours / theirs), rel=1e-5)
    assert (scores["above_q95_pct"], scores["above_q99_pct"]) == (100, 0)


def test_dm_by_hand():
    # Eight days give two lags. Centred products: 8 at lag 0, 1 at lag 1, -6 at lag 2.
    edge = pd.Series([2.0, 2, 0, 0, 2, 2, 0, 0])
    expected = 8 / np.sqrt(8 + 2 * (2 / 3 * 1 + 1 / 3 * -6))
    assert diebold_mariano(0 * edge, edge) == pytest.approx(expected)
    assert diebold_mariano(edge, edge) == 0
