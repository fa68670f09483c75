"""The rules that compare a fixing's rates with those of the trusted fixings near it.

A fixing is an array of rates per euro, one slot for each currency, NaN where there is none.
A move is an absolute log change in percent. Over n fixings it is divided by the square root of n.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fx_assets.providers import Limits
from fx_assets.rates.findings import Breach
from fx_assets.rates.gate.jumps import DECAY, USUAL_FLOOR

Fixing = NDArray[np.float64]

# This rule alone holds only rates that are not the provider's own word.
EXTREME = "extreme_move"
UNUSUAL = "is far beyond its usual move"
# A cache that has gone stale repeats a fixing of the past week.
COPY_MEMORY = 5
# A mix-up is believed when undoing it leaves less than this share of the move.
EXPLAINED_SHARE = 0.25


class Neighbour(NamedTuple):
    """A trusted fixing of the same day or a later one, and how many fixings away it counts as."""

    fixing: Fixing
    distance: int


class Reference:
    """What the trusted fixings so far lead us to expect of the next."""

    def __init__(self, currencies: Sequence[str], limits: Limits) -> None:
        self._currencies, self._limits = np.array(currencies, dtype=object), limits
        self._last = np.full(len(currencies), np.nan)
        self._distance = np.full(len(currencies), np.inf)
        self._move_sum = np.zeros(len(currencies))
        self._move_weight = np.full(len(currencies), 1e-12)
        self._recent: deque[Fixing] = deque(maxlen=COPY_MEMORY)

    def learn(self, fixing: Fixing) -> None:
        """Take in a trusted fixing."""
        moves = _move(fixing, self._last) / np.sqrt(self._distance)
        moved, present = moves >= 0, fixing > 0
        self._move_sum = np.where(moved, DECAY * self._move_sum + moves, self._move_sum)
        self._move_weight = np.where(moved, DECAY * self._move_weight + 1, self._move_weight)
        self._last = np.where(present, fixing, self._last)
        self._distance = np.where(present, 1, self._distance + 1)
        self._recent.append(fixing)

    @property
    def last(self) -> Fixing:
        return self._last

    def skip(self, breaches: Collection[Breach] = ()) -> None:
        """Pass an open day without a trusted fixing.

        The rates that got the day held gain no distance, or a lasting error would pass in time.
        """
        if not any(breach.rule == "all_moved" for breach in breaches):
            self._distance += ~np.isin(self._currencies, [breach.currency for breach in breaches])

    def judge(self, fixing: Fixing, neighbours: Sequence[Neighbour] = ()) -> list[Breach]:
        """Each rate is compared with the nearest trusted one. An earlier one wins a tie."""
        known, distance = self._last, self._distance
        for neighbour in neighbours:
            nearer = (neighbour.fixing > 0) & (neighbour.distance < distance)
            known = np.where(nearer, neighbour.fixing, known)
            distance = np.where(nearer, neighbour.distance, distance)
        moves = _move(fixing, known) / np.sqrt(distance)
        large = (moves > self._limits.large_move).any()
        return [*self._copies(fixing), *(self._large_moves(fixing, known, moves) if large else ())]

    def _copies(self, fixing: Fixing) -> Iterator[Breach]:
        equal = (np.array(self._recent) == fixing).sum(axis=1).max() if self._recent else 0
        quoted = np.count_nonzero(fixing > 0)
        if equal >= self._limits.copied_share * quoted:
            detail = f"{equal} of {quoted} rates repeat a recent fixing"
            yield Breach("plausible", "stale_copy", "", detail)

    def _large_moves(self, fixing: Fixing, known: Fixing, moves: Fixing) -> Iterator[Breach]:
        limits, changes = self._limits, _move(fixing, known)
        if (median := np.nanmedian(moves)) > limits.median_move:
            yield Breach("plausible", "all_moved", "", f"the median rate moved {median:.1f}%")
        usual = np.maximum(self._move_sum / self._move_weight, USUAL_FLOOR)
        suspect = moves > np.maximum(limits.large_move, limits.suspect_multiple * usual)
        extreme = moves > np.clip(
            limits.extreme_multiple * usual, limits.extreme_move, limits.doubling
        )
        for slot in np.flatnonzero(suspect | extreme):
            explained = EXPLAINED_SHARE * changes[slot]
            fits_other = _move(fixing[slot], known) < EXPLAINED_SHARE * changes
            partners = suspect & fits_other & (_move(fixing, known[slot]) < explained)
            if _move(1 / fixing[slot], known[slot]) < explained:
                check, rule, how = "plausible", "inverted", "looks inverted"
            elif partners.any():
                other = self._currencies[partners][0]
                check, rule, how = "plausible", "swapped", f"looks swapped with {other}"
            elif extreme[slot] and changes[slot] >= limits.doubling:
                check, rule, how = "plausible", "jump", "has doubled or halved"
            elif extreme[slot]:
                check, rule, how = (
                    "plausible",
                    EXTREME,
                    "has moved far, and the ECB has not confirmed it",
                )
            elif moves[slot] > limits.unusual_multiple * usual[slot]:
                check, rule, how = "unusual", "large_move", UNUSUAL
            else:
                continue
            detail = f"{how}: {fixing[slot] / known[slot] - 1:+.1%} from {known[slot]:.12g}"
            yield Breach(check, rule, self._currencies[slot], detail)


def _move(new: Fixing, old: Fixing) -> Fixing:
    return 100 * np.abs(np.log(new / old))
