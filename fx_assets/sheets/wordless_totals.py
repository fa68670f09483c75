"""Totals that no word gives away, and those that have a day.

Such a row sums its group, and lacks what the lines of that group have. But a true line may equal
a sum by chance, so a row that could be either is a problem.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fx_assets.sheets import arrays, columns, table, totals
from fx_assets.sheets.arrays import Mask
from fx_assets.sheets.table import Sheet
from fx_assets.sheets.totals import Figures, Fit, Verdict

# A column that more rows lack is tried on so many of them first, as it is mostly just optional.
_TRIED = 20
# Each row that turns out to be a line changes the sums after it, so they are taken again.
_ROUNDS = 5


class _Evidence(NamedTuple):
    """On a row that equals a sum, beside the nearest line in that sum."""

    sums_several: bool
    stands_above: bool
    has_word: bool
    has_day: bool
    has_label: bool
    has_own_label: bool
    # How many of that line's days, labels, currency and side it lacks.
    lacked: int
    lacks_due: bool
    lacks_currency: bool
    # Of the rows that fill just the same columns: how many sum several lines, and whether half
    # or more sum nothing.
    sums_alike: int
    is_like_lines: bool


def suspects(sheet: Sheet, figures: Figures, has_day: Mask, among: Mask) -> set[int]:
    """The rows that lack a day, every label, or a label that lines seem to have."""
    found = among & ~has_day & has_day.any()
    gaps = [table.are_empty(sheet.columns[n]) & among for n in columns.of_labels(sheet)]
    if gaps:
        found |= np.logical_and.reduce(gaps) & ~has_day
    for lacking in gaps:
        rows = np.flatnonzero(lacking)
        if len(rows) > _TRIED:
            first = set(rows[:_TRIED].tolist())
            if 2 * len(first & figures.up_to(rows[_TRIED]).sums(first).keys()) < _TRIED:
                continue
        found |= lacking
    return set(np.flatnonzero(found).tolist())


def judge(
    sheet: Sheet, figures: Figures, has_day: Mask, wordless: Set[int], worded: Set[int]
) -> dict[int, Verdict]:
    """The verdicts on these rows, of which `worded` have a day, and on those with a label."""
    rows = {*wordless, *worded}
    if not rows:
        return figures.verdicts(figures.sums(rows))
    looks = _Looks(sheet, has_day, sorted(rows), worded)
    for _ in range(_ROUNDS):
        fits = figures.sums(rows)
        evidence = looks.evidence({row: fits[row] for row in fits.keys() & rows})
        verdicts = {row: _verdict(facts) for row, facts in evidence}
        for row in verdicts if len(fits) == 1 else ():
            if verdicts[row] is Verdict.total and _is_among_lines(figures, row, fits[row]):
                verdicts[row] = Verdict.unclear if fits[row].sums_several else Verdict.line
        lines = {row for row in verdicts if verdicts[row] is Verdict.line}
        lines = lines or _counted_by_a_total(figures, rows, fits, verdicts)
        if not lines:
            break
        rows -= lines
    doubtful = _failed_totals(figures, looks, rows - fits.keys(), verdicts)
    verdicts |= dict.fromkeys(doubtful, Verdict.unclear)
    found = figures.verdicts(fits)
    for row, verdict in verdicts.items():
        # It makes no difference what a row of 0 is.
        if verdict is Verdict.total or (verdict is Verdict.unclear and figures.amounts[row]):
            found[row] = verdict
    return found


def _verdict(row: _Evidence) -> Verdict:
    if_several = Verdict.unclear if row.sums_several else Verdict.line
    # How many rows show that this file writes its totals so.
    habit = 0 if row.is_like_lines else row.sums_alike
    if row.has_word:
        if row.has_own_label:
            return if_several
        if row.sums_several or habit:
            return Verdict.total
        return Verdict.line if row.stands_above else Verdict.unclear
    if not row.lacked:
        return Verdict.line
    if row.lacked == 1 and row.lacks_due:
        return if_several
    if row.has_day:
        if row.has_own_label or row.is_like_lines:
            return Verdict.line
        return Verdict.total if habit > 1 else if_several
    if row.is_like_lines:
        is_optional = row.has_label and not row.lacks_due
        return Verdict.line if is_optional else if_several
    if row.has_own_label:
        is_heading = row.lacked > 1 and habit > (0 if row.lacks_currency else 1)
        return Verdict.total if is_heading else if_several
    if habit or (row.lacked > 1 and not row.has_label):
        return Verdict.total
    return Verdict.line if row.lacked == 1 and row.has_label else Verdict.unclear


def _is_among_lines(figures: Figures, row: int, fit: Fit) -> bool:
    """A file's only total follows its lines at once, or else stands at the top."""
    start = fit.nearest + 1 if fit.nearest < row else 0
    return not np.isnan(figures.amounts[start:row]).all()


def _counted_by_a_total(
    figures: Figures, rows: Set[int], fits: Mapping[int, Fit], verdicts: Mapping[int, Verdict]
) -> set[int]:
    """Unclear rows are lines if a row that is called a total fits only with them."""
    unclear = {row for row in verdicts if verdicts[row] is Verdict.unclear}
    unexplained = figures.labels.keys() - fits.keys()
    if unclear and unexplained and figures.labels.keys() <= figures.sums(rows - unclear).keys():
        return unclear
    return set()


def _failed_totals(
    figures: Figures, looks: "_Looks", rows: Set[int], verdicts: Mapping[int, Verdict]
) -> set[int]:
    """Of the rows that sum nothing: those that look like the file's totals, or are nearly sums."""
    habits = {looks.forms[row] for row in verdicts if verdicts[row] is Verdict.total}
    found = {row for row in rows if looks.forms[row] in habits}
    bare = [row for row in rows if looks.is_bare[row]]
    if all(figures.is_near_a_sum(row, verdicts) for row in bare):
        found.update(bare)
    return found


class _Looks:
    """Which cells the rows fill, other than with figures."""

    def __init__(self, sheet: Sheet, has_day: Mask, rows: list[int], worded: Set[int]) -> None:
        self._sheet, self._has_day, self._worded = sheet, has_day, worded
        self._labels = columns.of_labels(sheet)
        days = [n for role, n in sheet.roles.items() if role in ("day", "due")]
        marks = [n for role, n in sheet.roles.items() if role in ("currency", "side")]
        self._filled = {n: ~table.are_empty(sheet.columns[n]) for n in self._labels + marks}
        for n in days + columns.of_days(sheet):
            # A mistyped day has its digits, and a heading in the column of days has not.
            self._filled[n] = arrays.matches(table.texts(sheet.columns[n]), r"(\d\D*){4}")
        self._has_label = np.zeros_like(has_day)
        for n in self._labels:
            self._has_label |= self._filled[n]
        self.is_bare = ~self._has_label & ~has_day & bool(self._labels)
        # Rows of one form fill the same columns, and all have the word for a total or none has.
        patterns = np.column_stack([filled[rows] for filled in self._filled.values()])
        known: dict[tuple[bytes, bool], int] = {}
        self.forms = [-1] * len(has_day)
        for row, pattern in zip(rows, patterns, strict=True):
            self.forms[row] = known.setdefault((pattern.tobytes(), row in worded), len(known))
        self._rows_alike = Counter(self.forms)

    def evidence(self, fits: Mapping[int, Fit]) -> Iterator[tuple[int, _Evidence]]:
        rows = np.array(list(fits), int)
        beside = np.array([fit.nearest for fit in fits.values()], int)
        lacks = {n: filled[beside] & ~filled[rows] for n, filled in self._filled.items()}
        lacked = np.count_nonzero(list(lacks.values()), axis=0)
        nowhere = np.zeros(len(rows), bool)
        lacks_due = lacks.get(self._sheet.roles.get("due", -1), nowhere)
        lacks_currency = lacks.get(self._sheet.roles.get("currency", -1), nowhere)
        has_own_label = nowhere.copy()
        for n in self._labels:
            cells = self._sheet.columns[n]
            texts = pc.utf8_trim_whitespace(table.texts(cells))
            own, other = (texts.take(arrays.from_numpy(each)) for each in (rows, beside))
            differs = arrays.to_numpy(pc.not_equal(own, other))
            is_word = arrays.matches(own, totals.PATTERN) & np.isin(rows, list(self._worded))
            has_own_label |= differs & ~is_word & self._filled[n][rows] & self._filled[n][beside]
        fitting = Counter(self.forms[row] for row in fits)
        several = Counter(self.forms[row] for row in fits if fits[row].sums_several)
        for n, (row, fit) in enumerate(fits.items()):
            evidence = _Evidence(
                sums_several=fit.sums_several,
                stands_above=row < fit.nearest,
                has_word=row in self._worded,
                has_day=self._has_day[row],
                has_label=self._has_label[row],
                has_own_label=has_own_label[n],
                lacked=lacked[n],
                lacks_due=lacks_due[n],
                lacks_currency=lacks_currency[n],
                sums_alike=several[self.forms[row]],
                is_like_lines=2 * fitting[self.forms[row]] <= self._rows_alike[self.forms[row]],
            )
            yield row, evidence
