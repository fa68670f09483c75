"""Telling a total from a line. It takes both the words of a total and the sum of one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fx_assets.books import currencies

WORDS = (
    "(?:sub|grand)?total(?:s|e|i|es|t)?|totaux|(?:sub|eind)?totaal|sum|suma|somme|soma|(?:del)?summa"
    "|(?:zwischen|gesamt|end)?summe|(?:ins)?gesamt|gesamtbetrag|(?:gesamt)?ergebnis|razem|celkem"
    "|összesen|yhteensä|toplam|итого|всего|合計|小計|合计|小计|总计"
)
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


def judge(
    amounts: NDArray[np.float64],
    codes: Sequence[str | None],
    labels: Mapping[int, Label],
    breaks: Iterable[int],
) -> dict[int, Verdict]:
    """The verdict on each row with a label. `breaks` are the rows, such as notes, between groups.

    A total sums the lines back to a break, another total or the top: all of them, or those of its
    currency. It may also stand above its lines. A row without an amount has NaN.
    """
    edges, rows = {*breaks, *labels}, range(len(amounts))
    numbers = (amounts * _SCALE).round().tolist()
    totals = _sums(rows, numbers, codes, labels, edges, set(), fewest=1)
    if len(totals) < len(labels):
        totals = _sums(rows[::-1], numbers, codes, labels, edges, totals, fewest=2)
    lines = np.nan_to_num(amounts)
    lines[list(totals)] = 0
    verdicts = dict.fromkeys(totals, Verdict.total)
    for row in labels.keys() - totals:
        if labels[row].is_bare:
            verdicts[row] = Verdict.wrong_total
        else:
            verdicts[row] = Verdict.unclear if _is_near_a_sum(row, lines, codes) else Verdict.line
    return verdicts


def _sums(
    rows: range,
    amounts: Sequence[float],
    codes: Sequence[str | None],
    labels: Mapping[int, Label],
    edges: set[int],
    known: set[int],
    fewest: int,
) -> set[int]:
    """`known`, and the rows that sum the lines before them: `fewest` or, if they are bare, one."""
    totals = set(known)
    everything = _Tally()
    by_currency: dict[str | None, _Tally] = defaultdict(_Tally)
    in_group: set[str | None] = set()
    for row in rows:
        amount, code = amounts[row], codes[row]
        counts = amount == amount
        if row in edges:
            if counts and row in labels:
                own = labels[row]
                tallies = everything, by_currency[own.currency or code]
                if any(
                    tally.ends_in(int(amount), 1 if own.is_bare else fewest) for tally in tallies
                ):
                    totals.add(row)
                counts = row not in totals and not own.is_bare
            for tally in (everything, *map(by_currency.__getitem__, in_group)):
                tally.start_group()
            in_group.clear()
        if counts:
            everything.pending.append(amount)
            by_currency[code].pending.append(amount)
            in_group.add(code)
    return totals


class _Tally:
    """A running sum, which remembers where it stood at the start of each group."""

    def __init__(self) -> None:
        self.pending: list[float] = []
        self._sum = self._lines = 0
        self._starts = {0: (0, 0)}

    def start_group(self) -> None:
        self._add_pending()
        self._starts.setdefault(self._sum // _CENT, (self._sum, self._lines))

    def ends_in(self, amount: int, fewest: int) -> bool:
        """Whether the lines since the start of some group add up to the amount."""
        self._add_pending()
        start = self._sum - amount
        near = [self._starts.get(start // _CENT + step) for step in (-1, 0, 1)]
        return any(
            abs(then - start) <= _CENT // 2 and self._lines - lines >= fewest
            for then, lines in filter(None, near)
        )

    def _add_pending(self) -> None:
        self._sum += sum(map(int, self.pending))
        self._lines += len(self.pending)
        self.pending.clear()


def _is_near_a_sum(row: int, lines: NDArray[np.float64], codes: Sequence[str | None]) -> bool:
    """Whether two or more lines just above add up to it, but for rounding each to a whole unit."""
    first = max(0, row - _LINES_ABOVE)
    above = lines[first:row]
    for scope in (above, above[[code == codes[row] for code in codes[first:row]]]):
        sums = np.cumsum(scope[scope != 0][::-1])
        slack = np.minimum((np.arange(len(sums)) + 2) / 2, abs(lines[row]) / 1000)
        if (abs(sums - lines[row]) <= slack)[1:].any():
            return True
    return False
