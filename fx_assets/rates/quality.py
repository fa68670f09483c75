"""The quality gate: which raw days pass, which are held, and which deserve a warning."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from fx_assets.errors import plain
from fx_assets.rates import calendar
from fx_assets.rates.moves import Finding, Fixing, Reference
from fx_assets.rates.schemas import DECIMALS, SOURCE_RANK, VALIDATED_RATES, violations

FINDING_COLUMNS = ["as_of", "check", "rule", "currency", "value", "detail"]
ADVICE = {
    "schema": "Such a day is never acceptable. Load it again once the source has mended it, or "
    "from the ECB's own file: fx-assets sync --from {day} --to {day} --source ecb",
    "plausible": "Compare it with the ECB's figures. If it is right, release it: "
    "fx-assets accept {day} --reason TEXT. If not, load it from the ECB's own file: "
    "fx-assets sync --from {day} --to {day} --source ecb",
    "unusual": "This holds nothing. Look at it if your books depend on that currency.",
}


@dataclass(frozen=True)
class Verdict:
    """`passed` has the rows of the days that pass, and `findings` a row for each broken rule."""

    passed: pd.DataFrame
    findings: pd.DataFrame

    @property
    def holds(self) -> pd.DataFrame:
        return self.findings[self.findings["check"] != "unusual"]

    def since(self, first: date) -> "Verdict":
        start = pd.Timestamp(first)
        return Verdict(
            self.passed[self.passed["as_of"] >= start],
            self.findings[self.findings["as_of"] >= start],
        )


def digest(raw_day: pd.DataFrame) -> str:
    """Names one day's exact values, however a source spells them."""
    quotes = _parse(raw_day)
    quotes = quotes[(quotes["currency"] != "EUR") | (quotes["rate_per_eur"] != 1)]
    rows = quotes[["as_of", "base", "currency", "rate_per_eur"]].astype(str).to_numpy().tolist()
    return hashlib.sha256(repr(sorted(rows)).encode()).hexdigest()[:16]


def judge(raw: pd.DataFrame, stored: pd.DataFrame, accepted: Collection[str] = ()) -> Verdict:
    """Judge raw days in order, each against the fixings before it that are stored or passed.

    `stored` holds validated rates, and `accepted` the digests of days that someone released.
    """
    quotes = _parse(raw)
    broken = violations(VALIDATED_RATES, quotes)
    broken = broken.assign(check="schema", value=raw["quote"].loc[broken.index].to_numpy())
    broken.loc[broken["rule"] == "bad_base", "value"] = broken["base"][broken["rule"] == "bad_base"]
    broken.loc[broken["rule"] == "no_usd", ["currency", "value"]] = ["USD", ""]

    sound = quotes[~quotes["as_of"].isin(broken["as_of"]) & ~quotes["currency"].isin(["EUR"])]
    rows = list(_judge_in_order(raw, sound, stored, accepted))
    findings = pd.DataFrame([*broken[FINDING_COLUMNS].to_numpy(), *rows], columns=FINDING_COLUMNS)
    findings = findings.astype({"as_of": "datetime64[ns]"}).sort_values("as_of", kind="stable")
    held = findings["as_of"][findings["check"] != "unusual"]
    passed = sound[~sound["as_of"].isin(held)]
    return Verdict(passed.round({"rate_per_eur": DECIMALS}), findings)


def summarize(findings: pd.DataFrame, most: int = 3) -> str:
    """The first few findings, each with its day, currency, value and rule, and what to do."""
    lines = [
        " ".join(filter(None, [f"{row['as_of']:%Y-%m-%d}", plain(row["currency"])]))
        + (f" = {plain(row['value'])}" if row["value"] else "")
        + f": {row['detail']} (rule {row['rule']})."
        for row in findings.head(most).to_dict("records")
    ]
    if len(findings) > most:
        lines.append(f"And {len(findings) - most:,} more.")
    for check, day in findings.groupby("check")["as_of"].min().items():
        lines.append(ADVICE[str(check)].format(day=day.date()))
    return "\n".join(lines)


def describe_holds(holds: pd.DataFrame) -> str:
    return f"Held {calendar.describe(holds['as_of'].dt.date)}.\n{summarize(holds)}"


def _parse(raw: pd.DataFrame) -> pd.DataFrame:
    rates = pd.to_numeric(raw["quote"], errors="coerce").astype(float)
    quotes = raw.assign(rate_per_eur=rates)[list(VALIDATED_RATES.columns)]
    return quotes.drop_duplicates(["as_of", "base", "currency", "rate_per_eur"])


def _by_day(rates: pd.DataFrame, currencies: list[str]) -> dict[date, tuple[Fixing, int]]:
    """Each day's fixing, and the rank of its source."""
    wide = rates.pivot(index="as_of", columns="currency", values="rate_per_eur")
    ranks = rates.drop_duplicates("as_of").set_index("as_of")["source"].map(SOURCE_RANK)
    fixings = np.ascontiguousarray(wide.reindex(columns=currencies), dtype=float)
    days = pd.DatetimeIndex(wide.index).date
    return dict(zip(days, zip(fixings, ranks[wide.index], strict=True), strict=True))


def _judge_in_order(
    raw: pd.DataFrame, sound: pd.DataFrame, stored: pd.DataFrame, accepted: Collection[str]
) -> Iterator[tuple[object, ...]]:
    currencies = sorted({*sound["currency"].unique(), *stored["currency"].unique()})
    offered, kept = _by_day(sound, currencies), _by_day(stored, currencies)
    if not offered:
        return
    answered = set(raw["as_of"].drop_duplicates().dt.date)
    # Spreadsheets add noise at the 16th digit, which is no digit of the rate.
    exact = np.isclose(sound["rate_per_eur"], sound["rate_per_eur"].round(DECIMALS), 1e-13, 0)
    overlong = sound[~exact].groupby(sound["as_of"][~exact].dt.date)["currency"].agg(list).to_dict()
    reference = Reference(currencies)
    for day in calendar.open_days(min(answered | kept.keys()), max(offered)):
        winner, winner_rank = kept.get(day, (None, -1))
        if day in offered:
            quoted, rank = offered[day]
            fixing = quoted.round(DECIMALS)
            holds, warnings = reference.judge(fixing)
            holds += [
                Finding("extra_digits", code, f"has more than the ECB's {DECIMALS} decimals")
                for code in overlong.get(day, ())
            ]
            if winner is not None and rank >= winner_rank:
                holds += _lost(currencies, fixing, winner)
                warnings += _revised(currencies, fixing, winner)
            if holds and accepted and digest(raw[raw["as_of"] == pd.Timestamp(day)]) in accepted:
                holds = []
            for rule, code, detail in holds or warnings:
                rate = quoted[currencies.index(code)] if code else np.nan
                value = f"{rate:.15g}" if rate > 0 else ""
                yield day, "plausible" if holds else "unusual", rule, code, value, detail
            if not holds and rank >= winner_rank:
                winner = fixing
        if winner is not None:
            reference.learn(winner)
        elif day not in answered:
            reference.skip()


def _lost(currencies: list[str], fixing: Fixing, stored: Fixing) -> Iterator[Finding]:
    for slot in np.flatnonzero(np.isnan(fixing) & (stored > 0)):
        yield Finding("currency_lost", currencies[slot], "is stored for this day, but now missing")


def _revised(currencies: list[str], fixing: Fixing, stored: Fixing) -> Iterator[Finding]:
    for slot in np.flatnonzero(np.abs(fixing - stored) > 0):
        yield Finding("revised", currencies[slot], f"revises the stored {stored[slot]:.12g}")
