"""A model as a skops file, and MLflow's entry point to it. Shipped with every registered model."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import skops.io

from fx_assets.model.estimator import RiskModel
from fx_assets.model.forecaster import NO_FIXINGS, SINCE
from fx_assets.model.returns import wide

DATES = ("trained_from", "trained_to")


def write(model: RiskModel, base: str, path: Path) -> None:
    # Plain fields, not the class, so that the file does not depend on this package's name.
    fields = vars(model) | {name: getattr(model, name).isoformat() for name in DATES}
    skops.io.dump({"base": base, "model": fields}, path)


@dataclass(frozen=True)
class NextBands:
    """Turns rows of `as_of, currency, rate` into the bands for the fixing after the newest."""

    model: RiskModel
    base: str

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rates = wide(rows).astype(float)
        rates = rates.set_axis(pd.DatetimeIndex(rates.index)).sort_index()
        if rates.empty or (rates <= 0).any(axis=None):
            raise ValueError("The model needs at least one rate, and every rate must be positive.")
        if self.base in rates:
            # So that rows per any one currency will do, as they come from fx_rates.
            rates = rates.drop(columns=self.base).div(rates[self.base], axis=0)
        given = params or {}
        since = date.fromisoformat(given[SINCE]) if given.get(SINCE) else rates.index[-1].date()
        no_fixings = {date.fromisoformat(day) for day in given.get(NO_FIXINGS, ())}
        bands = self.model.forecast(rates, since, no_fixings)
        if bands.empty:
            raise ValueError("No currency has the 61 consecutive fixings that a forecast needs.")
        return bands


def _load_pyfunc(path: str) -> NextBands:
    # Whoever loads a version already runs its code, so the types in its file are trusted as well.
    stored = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    fields = stored["model"] | {name: date.fromisoformat(stored["model"][name]) for name in DATES}
    return NextBands(RiskModel(**fields), stored["base"])
