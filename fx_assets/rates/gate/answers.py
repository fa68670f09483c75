"""An answer is all that one source said about one day. This module reads answers into fixings."""

from collections import defaultdict
from datetime import date
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from fx_assets.providers import Source
from fx_assets.rates.findings import Breach, Finding
from fx_assets.rates.gate.digits import has_more_decimals
from fx_assets.rates.gate.moves import Fixing
from fx_assets.rates.schemas import VALIDATED_RATES, violations


class State(StrEnum):
    NEW = "new"
    IN_FORCE = "in force"
    HELD = "held"
    OUTRANKED = "outranked"
    # A day of the bundled history that is only compared with, and never loaded.
    REFERENCE = "reference"


class Answer(NamedTuple):
    id: int
    day: date
    source: Source
    state: State
    accepted: bool = False
    # These number the fetches, because a clock can be set back. `chosen` is the last fetch for
    # which someone named this source, and `seen` is the last that brought this answer.
    chosen: int = 0
    seen: int = 0

    @property
    def precedence(self) -> tuple[int, int, int]:
        return self.source.rank, self.chosen, self.seen


class Fixings:
    """The rates of some answers as numbers, and the schema rules that each answer breaks."""

    def __init__(self, quotes: pd.DataFrame, undecided: set[int], decimals: int) -> None:
        """`quotes` has the columns of raw_rates, and each row's answer in `answer`."""
        quotes = quotes.assign(rate_per_eur=pd.to_numeric(quotes["quote"], "coerce").astype(float))
        quotes = quotes.drop_duplicates(["answer", "base", "currency", "rate_per_eur"])
        self.broken = _schema_findings(quotes[quotes["answer"].isin(undecided)])
        quotes = quotes[~quotes["answer"].isin(self.broken) & ~quotes["currency"].isin(["EUR"])]
        wide = quotes.pivot(index="answer", columns="currency", values="rate_per_eur")
        self.currencies: list[str] = list(wide.columns)
        self._codes, self._decimals = np.array(self.currencies, dtype=object), decimals
        self._rows = {answer: row for row, answer in enumerate(wide.index)}
        self._written = np.ascontiguousarray(wide, dtype=float)
        self._rounded = self._written.round(decimals)
        self._overlong = has_more_decimals(self._written, decimals)

    def rates(self, answer: Answer) -> Fixing:
        fixing: Fixing = self._rounded[self._rows[answer.id]]
        return fixing

    def codes(self, answer: Answer) -> frozenset[str]:
        return frozenset(self._codes[self.rates(answer) > 0])

    def extra_digits(self, answer: Answer) -> list[Breach]:
        detail = f"has more than the ECB's {self._decimals} decimals"
        codes = self._codes[self._overlong[self._rows[answer.id]]]
        return [Breach("plausible", "extra_digits", code, detail) for code in codes]

    def finding(self, answer: Answer, breach: Breach) -> Finding:
        check, rule, code, detail = breach
        rate = self._written[self._rows[answer.id], self.currencies.index(code)] if code else np.nan
        value = f"{rate:.15g}" if rate > 0 else ""
        return Finding(answer.day, check, rule, code, value, detail, answer.source.name)


def _schema_findings(quotes: pd.DataFrame) -> dict[int, list[Finding]]:
    # The schema allows one answer a day, so a day's second and third are validated apart.
    turns = quotes.groupby("as_of")["answer"].rank("dense")
    found = defaultdict(list)
    for _, rows in quotes.groupby(turns):
        broken = violations(VALIDATED_RATES, rows[list(VALIDATED_RATES.columns)])
        for row in broken.join(rows[["answer", "quote"]]).to_dict("records"):
            shown = {"bad_base": (row["currency"], row["base"]), "no_usd": ("USD", "")}
            code, value = shown.get(row["rule"], (row["currency"], row["quote"]))
            day, rule = row["as_of"].date(), row["rule"]
            finding = Finding(day, "schema", rule, code, value, row["detail"], row["source"])
            found[row["answer"]].append(finding)
    return dict(found)
