"""A book's past risk figures against the losses that followed, beside two usual methods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from fx_assets.model.returns import RISKMETRICS_DECAY, Days, Floats, Returns
from fx_assets.model.scores import LEVELS, NORMAL_QUANTILES, diebold_mariano, gain_pct, pinball
from fx_assets.portfolio import measures
from fx_assets.portfolio.measures import MEASURES, Book

OURS, HISTORICAL, RISKMETRICS = "this model", "historical simulation", "RiskMetrics"
# The usual window. By its end RiskMetrics' weights have faded to nothing too.
HISTORY_FIXINGS = 250


@dataclass(frozen=True, eq=False)
class BookRecord:
    horizon: int
    # By `as_of`: each measure, and the `loss` over the horizon that followed. NaN where unknown.
    figures: pd.DataFrame
    # For each method, the 1, 5, 95 and 99% quantiles of the loss on each row of `figures`.
    quantiles: dict[str, Floats]
    # For each currency that had none on some fixings, how many. Those have no figures.
    without_forecast: dict[str, int]

    @property
    def scored(self) -> pd.DataFrame:
        return self.figures.dropna()

    def scores(self) -> pd.DataFrame:
        """A row for each method. `gain_pct` and `dm` say how far this model is ahead of it."""
        known, loss = self.figures.notna().all(axis=1).to_numpy(), self.scored["loss"].to_numpy()
        daily = {name: pd.Series(pinball(loss, q[known])) for name, q in self.quantiles.items()}
        rows = {
            name: {
                "pinball_loss": daily[name].mean(),
                "over_var95_pct": 100 * (loss > quantiles[known, 2]).mean(),
                "over_var99_pct": 100 * (loss > quantiles[known, 3]).mean(),
                "gain_pct": gain_pct(daily[OURS], daily[name]),
                "dm": diebold_mariano(daily[OURS], daily[name], overlap=self.horizon - 1),
            }
            for name, quantiles in self.quantiles.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")


def record(
    rates: pd.DataFrame,
    forecasts: pd.DataFrame,
    book: Book,
    horizon: int,
    days: pd.DatetimeIndex,
    no_fixings: Days = (),
) -> BookRecord:
    """As if the same units had been held on each of these fixings."""
    returns, units = Returns(rates[list(book)], no_fixings), np.array(list(book.values()))
    rows, values = returns.days.get_indexer(days), units / returns.rates
    multiples = np.array([-MEASURES["var99"], -MEASURES["var95"], *MEASURES.values()])
    sigma = measures.sigmas(returns, forecasts)
    ours = measures.shares(returns, sigma, units, horizon, multiples)[rows].sum(axis=2)
    worth = pd.Series(values.sum(axis=1))
    figures = pd.DataFrame(ours[:, 2:], days.rename("as_of"), list(MEASURES))
    figures["loss"] = (worth - worth.shift(-horizon)).to_numpy()[rows]

    # Both rivals put each day's positions through the one-day moves before it, and scale by time.
    moves = np.pad(np.nan_to_num(-np.expm1(-returns.pct / 100)), [(HISTORY_FIXINGS - 1, 0), (0, 0)])
    windows = sliding_window_view(moves, HISTORY_FIXINGS, axis=0)
    past = np.sqrt(horizon) * np.array([values[row] @ windows[row] for row in rows])
    weights = RISKMETRICS_DECAY ** np.arange(HISTORY_FIXINGS)[::-1]
    spread = np.sqrt(np.average(past**2, axis=1, weights=weights))
    quantiles = {
        OURS: ours[:, : len(LEVELS)],
        HISTORICAL: np.quantile(past, LEVELS, axis=1).T,
        RISKMETRICS: np.outer(spread, NORMAL_QUANTILES),
    }
    lacking = zip(book, np.isnan(sigma[rows]).sum(axis=0).tolist(), strict=True)
    return BookRecord(horizon, figures, quantiles, {code: n for code, n in lacking if n})
