"""Whether the stored bands have held lately, for each currency."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from scipy.special import bdtr, bdtrc

from fx_assets.model.returns import PEG_SIZE

# Half a year. A sound 5-95% band misses 12 of its moves, enough to tell too many from too few.
RECENT_FIXINGS = 120
FEWEST_OUTCOMES = 20
# Three tests on each of 30 sound currencies then wrongly fault fewer than one in two reports.
UNLIKELY = 0.005
OUTSIDE_INNER, OUTSIDE_OUTER = 0.10, 0.02
HELD, TOO_NARROW, TOO_WIDE, TOO_FEW = "held", "too narrow", "too wide", "too few to say"


@dataclass(frozen=True)
class BandRecord:
    currency: str
    verdict: str
    forecasts: int
    outside_5_95: int
    outside_1_99: int
    last_outside_1_99: date | None

    @property
    def is_faulted(self) -> bool:
        return self.verdict in (TOO_NARROW, TOO_WIDE)

    @property
    def failed_band(self) -> tuple[str, int]:
        """The band that a fault is of, the outer one if both, and the moves outside it."""
        if _too_often(self.outside_1_99, self.forecasts, OUTSIDE_OUTER):
            return "1-99%", self.outside_1_99
        return "5-95%", self.outside_5_95


def _too_often(count: int, forecasts: int, chance: float) -> bool:
    return count > 0 and bool(bdtrc(count - 1, forecasts, chance) < UNLIKELY)


def _verdict(forecasts: int, inner: int, outer: int, pegged: bool) -> str:
    if _too_often(inner, forecasts, OUTSIDE_INNER) or _too_often(outer, forecasts, OUTSIDE_OUTER):
        return TOO_NARROW
    if forecasts < FEWEST_OUTCOMES:
        return TOO_FEW
    # A peg hardly moves, so it is no fault that it never leaves its band.
    return TOO_WIDE if not pegged and bdtr(inner, forecasts, OUTSIDE_INNER) < UNLIKELY else HELD


def by_currency(outcomes: pd.DataFrame) -> list[BandRecord]:
    """From rows of fx_forecast_outcomes whose target day has been fixed."""
    records = []
    for currency, rows in outcomes.groupby("currency"):
        outer = rows["target_day"][rows["broke"].isin(["q01", "q99"])]
        counts = len(rows), int(rows["broke"].notna().sum()), len(outer)
        verdict = _verdict(*counts, pegged=rows["move"].abs().mean() < PEG_SIZE)
        last = outer.max().date() if len(outer) else None
        records.append(BandRecord(str(currency), verdict, *counts, last))
    return records


def summarize(records: list[BandRecord], version: int) -> str:
    """The answer for one version's bands, in a sentence or two."""
    if not records:
        return f"No stored forecast of version {version} has met its fixing yet."
    bands = f"bands of version {version}"
    forecasts = sum(record.forecasts for record in records)
    inner = sum(record.outside_5_95 for record in records) / forecasts
    outer = sum(record.outside_1_99 for record in records) / forecasts
    faults = [
        f"{verdict} for {', '.join(codes)}"
        for verdict in (TOO_NARROW, TOO_WIDE)
        if (codes := [record.currency for record in records if record.verdict == verdict])
    ]
    held = sum(record.verdict == HELD for record in records)
    if faults:
        answer = f"The {bands} were {', and '.join(faults)}."
        answer += f" They held for {held} of {len(records)} currencies." if held else ""
    elif held:
        answer = (
            f"The {bands} have held for {held} of {len(records)} currencies, and failed for none."
        )
    else:
        answer = (
            f"It is too early to say whether the {bands} hold: "
            f"that takes {FEWEST_OUTCOMES} fixings."
        )
    return (
        f"{answer} Of {forecasts:,} moves, {inner:.1%} were outside the 5-95% band and {outer:.1%} "
        f"outside the 1-99% band, where {OUTSIDE_INNER:.0%} and {OUTSIDE_OUTER:.0%} are expected."
    )
