"""The words of a total, and the rows that equal a sum of lines."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fx_assets import currencies
from fx_assets.sheets.arrays import Coded

WORDS = (
    "(?:sub|grand)?total(?:s|e|i|es|t)?|totaux|(?:sub|eind)?totaal|sum|suma|somme|soma|(?:del)?summa"
    "|(?:zwischen|gesamt|end)?summe|(?:ins)?gesamt|gesamtbetrag|(?:gesamt)?ergebnis|razem|celkem"
    "|összesen|yhteensä|toplam|итого|всего|合計|小計|合计|小计|总计"
)
PATTERN = rf"(?i)(?:^|\PL)(?:{WORDS})(?:$|\PL)"
_BARE = re.compile(f"{WORDS}|grand|sub|sous|général|general|overall|net|amount|in", re.IGNORECASE)
# Sums are in millionths. A total may be rounded to the cent where its lines are not.
_SCALE, _CENT = 10**6, 10**4
# How far up a sum is looked for that starts in the middle of a group.
_LINES_ABOVE = 1000


class Verdict(Enum):
    total = auto()
    # It has only the words of a total, but not the sum.
    wrong_total = auto()
    # It is nearly a sum, or the sum of lines that nothing sets apart.
    unclear = auto()
    line = auto()


class Label(NamedTuple):
    """A cell with a word for a total."""

    # Whether it names nothing else but a currency, as 'EUR total' does and 'Total Freight' not.
    is_bare: bool
    currency: str | None


def label(text: str) -> Label:
    words = [word for word in re.findall(r"[^\W\d_]+", text) if not _BARE.fullmatch(word)]
    codes = [word for word in words if currencies.is_known(word)]
    return Label(len(words) == len(codes), codes[0] if codes else None)


class Fit(NamedTuple):
    """How a row equals a sum."""

    # Not if it only repeats one line.
    sums_several: bool
    # The row of the nearest line in the sum.
    nearest: int


@dataclass(frozen=True)
class Figures:
    """A ledger's rows, as far as sums are concerned."""

    # NaN for a row without an amount.
    amounts: NDArray[np.float64]
    codes: Coded[str | None]
    # The undated rows with a word for a total.
    labels: Mapping[int, Label]
    # The rows, such as notes, at which a group starts.
    breaks: Set[int]

    def up_to(self, row: int) -> "Figures":
        codes = Coded(self.codes.values, self.codes.codes[:row])
        return replace(self, amounts=self.amounts[:row], codes=codes)

    def sums(self, suspects: Set[int]) -> dict[int, Fit]:
        """Those of the suspects, and of the rows with a label, that equal a sum.

        A total sums the lines back to a break, another total or the top: all of them, or those of
        its currency. It may also stand above its lines.
        """
        fits: dict[int, Fit] = {}
        rows = range(len(self.amounts))
        for order, fewest in ((rows, 1), (rows[::-1], 2)):
            if len(fits) < len(self.labels) + len(suspects):
                self._add_fits(fits, order, suspects, fewest)
        return fits

    def verdicts(self, fits: Mapping[int, Fit]) -> dict[int, Verdict]:
        """On each row with a label."""
        verdicts = {}
        for row, own in self.labels.items():
            if row in fits:
                verdicts[row] = Verdict.total
            elif own.is_bare:
                verdicts[row] = Verdict.wrong_total
            else:
                verdicts[row] = Verdict.unclear if self.is_near_a_sum(row, fits) else Verdict.line
        return verdicts

    def is_near_a_sum(self, row: int, left_out: Container[int]) -> bool:
        """Whether several lines just above add up to it, but for rounding each to a whole unit."""
        first, amount = max(0, row - _LINES_ABOVE), self.amounts[row]
        above = np.nan_to_num(self.amounts[first:row])
        above[[other in left_out for other in range(first, row)]] = 0
        is_alike = [code == self._codes[row] for code in self._codes[first:row]]
        for scope in (above, above[is_alike]):
            sums = np.cumsum(scope[scope != 0][::-1])
            slack = np.minimum((np.arange(len(sums)) + 2) / 2, abs(amount) / 1000)
            if (abs(sums - amount) <= slack)[1:].any():
                return True
        return False

    @cached_property
    def _codes(self) -> list[str | None]:
        return list(np.array(self.codes.values, object)[self.codes.codes])

    def _add_fits(self, fits: dict[int, Fit], rows: range, suspects: Set[int], fewest: int) -> None:
        """A label that names more than a total must sum `fewest` lines."""
        amounts: Sequence[float] = (self.amounts * _SCALE).round().data
        codes, labels, breaks = self._codes, self.labels, self.breaks
        everything = _Tally(amounts)
        by_currency: dict[str | None, _Tally] = defaultdict(lambda: _Tally(amounts))
        in_group: set[str | None] = set()
        for row in rows:
            amount, code = amounts[row], codes[row]
            counts = amount == amount
            is_edge = row in labels or row in breaks
            if is_edge or row in suspects:
                own, fit = labels.get(row), None
                if counts and own:
                    least = 1 if own.is_bare else fewest
                    fit = everything.fit(row, least)
                    fit = fit or by_currency[own.currency or code].fit(row, least)
                elif row in suspects:
                    fit = (by_currency[code] if code else everything).fit(row, 1)
                if fit:
                    fits.setdefault(row, fit)
                counts = counts and row not in fits and not (own and own.is_bare)
                if is_edge or row in fits:
                    for tally in (everything, *map(by_currency.__getitem__, in_group)):
                        tally.start_group()
                    in_group.clear()
            if counts:
                everything.pending.append(row)
                by_currency[code].pending.append(row)
                in_group.add(code)


class _Tally:
    """A running sum, which remembers where it stood at the start of each group."""

    def __init__(self, amounts: Sequence[float]) -> None:
        # The rows that are still to be added.
        self.pending: list[int] = []
        self._amounts = amounts
        self._sum = self._lines = self._last = 0
        # By the sum in cents: the sum, and the number of lines.
        self._starts = {0: (0, 0)}

    def start_group(self) -> None:
        self._add_pending()
        self._starts.setdefault(self._sum // _CENT, (self._sum, self._lines))

    def fit(self, row: int, fewest: int) -> Fit | None:
        """If the lines since the start of some group add up to the row's amount."""
        self._add_pending()
        start = self._sum - int(self._amounts[row])
        near = [self._starts.get(start // _CENT + step) for step in (-1, 0, 1)]
        for then, lines in filter(None, near):
            if abs(then - start) <= _CENT // 2 and self._lines - lines >= fewest:
                repeats = abs(self._amounts[row] - self._amounts[self._last]) <= _CENT // 2
                return Fit(not repeats, self._last)
        return None

    def _add_pending(self) -> None:
        if self.pending:
            self._sum += sum(map(int, map(self._amounts.__getitem__, self.pending)))
            self._lines += len(self.pending)
            self._last = self.pending[-1]
            self.pending.clear()
