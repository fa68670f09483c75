"""A model as a skops file, and MLflow's entry point to it. Shipped with every registered model."""

import zlib
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import skops.io

from fx_assets.model.estimator import RiskModel

DATES = ("trained_from", "trained_to")
# All that a file may hold beyond the types skops trusts by itself.
TRUSTED_TYPES = ["sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"]
# What skops raises on a file that is cut short, altered, or holds something else.
UNREADABLE = (BadZipFile, zlib.error, KeyError, TypeError, ValueError)


def write(model: RiskModel, base: str, path: Path) -> None:
    # Plain fields, not the class, so that the file does not depend on this package's name.
    fields = vars(model) | {name: getattr(model, name).isoformat() for name in DATES}
    skops.io.dump({"base": base, "model": fields}, path)


def parse(file: bytes) -> tuple[RiskModel, str]:
    """The model and its base currency."""
    stored = skops.io.loads(file, trusted=TRUSTED_TYPES)
    fields = stored["model"] | {name: date.fromisoformat(stored["model"][name]) for name in DATES}
    return RiskModel(**fields), stored["base"]


@dataclass(frozen=True)
class NextBands:
    """Turns rows of `as_of, currency, rate` into the bands for the fixing after the newest."""

    model: RiskModel
    base: str

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rates = rows.pivot(index="as_of", columns="currency", values="rate").astype(float)
        rates = rates.set_axis(pd.DatetimeIndex(rates.index)).sort_index()
        if rates.empty or (rates <= 0).any(axis=None):
            raise ValueError("The model needs at least one rate, and every rate must be positive.")
        if self.base in rates:
            # So that rows per any one currency will do, as they come from fx_rates.
            rates = rates.drop(columns=self.base).div(rates[self.base], axis=0)
        bands = self.model.forecast(rates, rates.index[-1].date())
        if bands.empty:
            raise ValueError("No currency has the 61 consecutive fixings that a forecast needs.")
        return bands


def _load_pyfunc(path: str) -> NextBands:
    return NextBands(*parse(Path(path).read_bytes()))
