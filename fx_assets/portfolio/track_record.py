"""How a book's figures would have held under the model that gave them, and under no other."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model import forecast_tables, status
from fx_assets.model.policy import TRAINING_FIXINGS
from fx_assets.model.promotion import FEWEST_HOLDOUT_DAYS
from fx_assets.model.registry import trainer_of
from fx_assets.portfolio import assessment
from fx_assets.portfolio.assessment import Market, Risk
from fx_assets.portfolio.book import Book, Schedule, schedule
from fx_assets.portfolio.book_backtest import BookRecord, record
from fx_assets.progress import Show
from fx_assets.rates import healths
from fx_assets.settings import Settings
from fx_assets.warehouse.published import reading

# Two years: about five breaches of the 99% figure are expected in it.
PAST_FIXINGS = 500
# They touch this many calendar years. One fit serves them all, as retraining gains little.
PAST_YEARS = 3


@dataclass(frozen=True, eq=False)
class TrackRecord:
    past: BookRecord
    rates: pd.DataFrame
    # Those behind the past figures, and the stored one behind today's.
    forecasts: pd.DataFrame
    # A sentence on which model they are from.
    source: str


def of_champion(settings: Settings, book: Book, risk: Risk, show: Show) -> TrackRecord:
    """By its trainer if that is at hand, which a new home has too, or else by its own forecasts."""
    version, as_of = risk.model_version, pd.Timestamp(risk.as_of)
    with reading(settings.home) as con:
        market = assessment.read_market(con, risk.base, book)
        days = pd.DatetimeIndex(market.rates[:as_of].index)
        first: date = days[-PAST_FIXINGS:][0].date()
        stored = forecast_tables.made(con, risk.base, first)
        report = status.last_report(healths.read(con, settings))
    plan = schedule(book, risk.horizon, risk.as_of, market.no_fixings)
    if report and report.version == version and report.trainer == settings.model:
        past, made = assessment.look_back(
            market, plan, _testable(days), show, trainer_of(settings), PAST_YEARS
        )
        source = (
            f"Version {version} is by the trainer {settings.model}. Each past figure comes from "
            "that trainer as it is today, fitted on earlier years only."
        )
    else:
        made = status.made_by(version, stored[stored["as_of"] <= as_of], report)
        past = _own_record(market, plan, made, version)
        source = (
            f"Each past figure comes from a forecast that version {version} itself made, "
            "for a day that it was not trained on."
        )
    shown = pd.concat([made[made["as_of"] < as_of], stored[stored["as_of"] == as_of]])
    return TrackRecord(past, market.quoted[:as_of], shown, source)


def _testable(days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The last fixings that have enough years before them to fit a model on."""
    first_year = days[:TRAINING_FIXINGS][-1].year + 1
    if days[-1].year < first_year:
        raise FxError("Too few years of rates are stored to test the past.")
    return days[days.year >= first_year][-PAST_FIXINGS:]


def _own_record(market: Market, plan: Schedule, made: pd.DataFrame, version: int) -> BookRecord:
    """A verdict takes as many days as one of the promotion gate does."""
    positions, scored = assessment.open_positions(plan, market.base), 0
    if not made.empty:
        days = pd.DatetimeIndex(made["as_of"].unique())
        past = record(market.quoted, made, positions, days, market.no_fixings)
        scored = len(past.scored)
    if scored < FEWEST_HOLDOUT_DAYS:
        raise FxError(
            f"Version {version} is not known to be by the trainer in FX_MODEL, so only its own "
            f"forecasts can show how it holds. {scored} of them can be scored for this book, and "
            f"a verdict needs {FEWEST_HOLDOUT_DAYS}."
        )
    return past
