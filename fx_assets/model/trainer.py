"""What makes a model. Attempts, backtests and replays all go through a `Trainer`."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fx_assets.model.forecaster import Forecaster
from fx_assets.model.returns import Days
from fx_assets.model_rules import BUILTIN


@dataclass(frozen=True)
class Trainer:
    # As in FX_MODEL.
    name: str
    # Gives a model that has seen these rates and no others.
    fit: Callable[[pd.DataFrame, Days], Forecaster]

    @property
    def is_builtin(self) -> bool:
        return self.name == BUILTIN


def _fit_builtin(rates: pd.DataFrame, no_fixings: Days) -> Forecaster:
    # scikit-learn is slow to import, and only training needs it.
    from fx_assets.model.estimator import fit

    return fit(rates, no_fixings)


BUILTIN_TRAINER = Trainer(BUILTIN, _fit_builtin)
