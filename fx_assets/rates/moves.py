"""The rules that compare one fixing with the validated fixings before it.

A fixing is an array of quotes per euro, one slot for each currency, NaN where there is none.
A move is an absolute log change, in percent.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Fixing = NDArray[np.float64]

# No real rate has doubled or halved in a day; TRL came closest, +68% on 2001-02-22.
DOUBLING = 100 * np.log(2) - 1e-9
# Pegs repeat their rate every day, but never nine currencies in ten.
COPIED_SHARE, COPY_MEMORY = 0.9, 5
# No real day's median move reaches this. A wrong base moves every rate at once.
MEDIAN_MOVE = 6.0
# A move counts as large above this and above a multiple of the currency's usual move.
LARGE_MOVE, SUSPECT_MULTIPLE, UNUSUAL_MULTIPLE = 2.0, 6.0, 8.0
# A mix-up is believed when undoing it leaves less than this share of the move.
EXPLAINED_SHARE = 0.25
# At most two currencies have ever left on one day.
GONE_SHARE = 0.2
# ISK came back at less than half its rate after nine years, so old rates are no reference.
LONGEST_GAP = 5
# The usual move is an average with a half-life of 21 fixings, floored for the sake of pegs.
DECAY, USUAL_FLOOR = 0.5 ** (1 / 21), 0.05


class Finding(NamedTuple):
    rule: str
    currency: str
    detail: str


class Reference:
    """What the validated fixings so far lead us to expect of the next."""

    def __init__(self, currencies: Sequence[str]) -> None:
        self.currencies = np.array(currencies, dtype=object)
        self._last = np.full(len(currencies), np.nan)
        self._lacked = np.zeros(len(currencies), dtype=int)
        self._move_sum = np.zeros(len(currencies))
        self._move_weight = np.full(len(currencies), 1e-12)
        self._recent: deque[Fixing] = deque(maxlen=COPY_MEMORY)

    def learn(self, fixing: Fixing) -> None:
        """Take in a validated fixing."""
        moves = _move(fixing, self._last)
        moved, present = moves >= 0, fixing > 0
        self._move_sum = np.where(moved, DECAY * self._move_sum + moves, self._move_sum)
        self._move_weight = np.where(moved, DECAY * self._move_weight + 1, self._move_weight)
        self._last = np.where(present, fixing, self._last)
        self._age(np.where(present, 0, self._lacked + 1))
        self._recent.append(fixing)

    def skip(self) -> None:
        """Pass an open day that the source lacks. A held day is not one."""
        self._age(self._lacked + 1)
        if np.isnan(self._last).all():
            self._recent.clear()

    def _age(self, lacked: NDArray[np.int_]) -> None:
        self._lacked = lacked
        self._last[lacked > LONGEST_GAP] = np.nan

    def judge(self, fixing: Fixing) -> tuple[list[Finding], list[Finding]]:
        """The reasons to hold this fixing, and the reasons to warn about it."""
        if not self._recent:
            return [], []
        holds, warnings = list(self._copies(fixing)), []
        moves = _move(fixing, self._last)
        if (moves > LARGE_MOVE).any():
            usual = np.maximum(self._move_sum / self._move_weight, USUAL_FLOOR)
            holds += self._implausible_moves(fixing, moves, usual)
            warnings += [
                self._moved("large_move", slot, fixing, "is far beyond its usual move")
                for slot in np.flatnonzero(moves > np.maximum(LARGE_MOVE, UNUSUAL_MULTIPLE * usual))
            ]
        present, expected = fixing > 0, self._recent[-1] > 0
        if (present != expected).any():
            gone = list(self.currencies[expected & ~present])
            new = list(self.currencies[present & ~expected])
            if len(gone) > GONE_SHARE * expected.sum():
                detail = f"{len(gone)} of {expected.sum()} currencies are gone: {', '.join(gone)}"
                holds.append(Finding("currencies_gone", "", detail))
            warnings += [Finding("currency_left", code, "is no longer quoted") for code in gone]
            warnings += [Finding("currency_new", code, "is newly quoted") for code in new]
        return holds, warnings

    def _copies(self, fixing: Fixing) -> Iterator[Finding]:
        equal = (np.array(self._recent) == fixing).sum(axis=1).max()
        quoted = np.count_nonzero(fixing > 0)
        if equal >= COPIED_SHARE * quoted:
            yield Finding("stale_copy", "", f"{equal} of {quoted} rates repeat a recent fixing")

    def _implausible_moves(self, fixing: Fixing, moves: Fixing, usual: Fixing) -> Iterator[Finding]:
        if (moves > MEDIAN_MOVE).any() and (median := np.nanmedian(moves)) > MEDIAN_MOVE:
            yield Finding("all_moved", "", f"the median rate moved {median:.1f}%")
        suspect = moves > np.maximum(LARGE_MOVE, SUSPECT_MULTIPLE * usual)
        for slot in np.flatnonzero(suspect | (moves >= DOUBLING)):
            last, explained = self._last[slot], EXPLAINED_SHARE * moves[slot]
            mends_other = _move(fixing[slot], self._last) < EXPLAINED_SHARE * moves
            partners = np.flatnonzero(suspect & mends_other & (_move(fixing, last) < explained))
            if _move(1 / fixing[slot], last) < explained:
                yield self._moved("inverted", slot, fixing, "looks inverted")
            elif len(partners):
                other = self.currencies[partners[0]]
                yield self._moved("swapped", slot, fixing, f"looks swapped with {other}")
            elif moves[slot] >= DOUBLING:
                yield self._moved("jump", slot, fixing, "has doubled or halved")

    def _moved(self, rule: str, slot: np.intp, fixing: Fixing, how: str) -> Finding:
        change = fixing[slot] / self._last[slot] - 1
        detail = f"{how}: {change:+.1%} from {self._last[slot]:.12g}"
        return Finding(rule, self.currencies[slot], detail)


def _move(new: Fixing, old: Fixing) -> Fixing:
    return 100 * np.abs(np.log(new / old))
