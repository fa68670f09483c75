"""The quality gate: which of a day's answers is in force, which are held, and which outranked.

The answer in force is the one of the highest precedence that has passed. It stays until a better
one passes, so no later change to the days around it can take a good day away.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from fx_assets.providers import BUNDLED, Provider
from fx_assets.rates.findings import HOLDING, Breach, Finding
from fx_assets.rates.gate import digits
from fx_assets.rates.gate.answers import Answer, Fixings, State
from fx_assets.rates.gate.coverage import Coverage
from fx_assets.rates.gate.moves import EXTREME, UNUSUAL, Neighbour, Reference

UNDECIDED = (State.NEW, State.HELD)


@dataclass
class Ruling:
    """The new state of each answer that was looked at, and what was found in it."""

    states: dict[int, State] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=dict)


def decide(provider: Provider, answers: Sequence[Answer], quotes: pd.DataFrame) -> Ruling:
    """Judge the new and held answers in order of their days. The rest are the reference."""
    gate = _Gate(provider, answers, quotes)
    for day in gate.days:
        gate.decide(day)
    return gate.ruling


def objections(
    provider: Provider, answers: Sequence[Answer], quotes: pd.DataFrame, day: date
) -> list[Finding]:
    """The moves for which a day in force would be held if it came now, and nothing confirmed it."""
    gate = _Gate(provider, answers, quotes)
    for earlier in gate.days[: gate.days.index(day)]:
        gate.decide(earlier)
    return gate.objections(day)


class _Gate:
    def __init__(self, provider: Provider, answers: Sequence[Answer], quotes: pd.DataFrame) -> None:
        self.ruling, self._provider = Ruling(), provider
        undecided = {answer.id for answer in answers if answer.state in UNDECIDED}
        self._fixings = Fixings(quotes, undecided, provider.decimals)
        self._reference = Reference(self._fixings.currencies, provider.limits)
        self._coverage = Coverage(provider.limits)
        self._answers: dict[date, list[Answer]] = defaultdict(list)
        for answer in sorted(answers, key=lambda answer: answer.precedence, reverse=True):
            self._answers[answer.day].append(answer)
        self._in_force = {a.day: a for a in answers if a.state == State.IN_FORCE}
        self._days_in_force = sorted(self._in_force)
        self._bundled = {
            a.day: a for a in answers if a.source == BUNDLED and a.id not in self._fixings.broken
        }
        open_days = provider.open_days(min(self._answers), max(self._answers))
        self.days = sorted({*open_days, *self._answers})

    def decide(self, day: date) -> None:
        if bundled := self._bundled.get(day):
            self._coverage.learn_official(self._fixings.codes(bundled))
        undecided = [answer for answer in self._answers[day] if answer.state in UNDECIDED]
        winner, breaches = self._choose(undecided, self._in_force.get(day))
        if winner:
            self._reference.learn(self._fixings.rates(winner))
            self._coverage.learn(self._fixings.codes(winner), winner.source)
        elif bundled and not undecided:
            self._reference.learn(self._fixings.rates(bundled))
        elif self._provider.is_open(day) and (breaches or not undecided):
            # A day that breaks the schema has not been compared, so it adds no distance.
            self._reference.skip(breaches)

    def objections(self, day: date) -> list[Finding]:
        breaches = self._reference.judge(self._fixings.rates(answer := self._in_force[day]))
        return [self._fixings.finding(answer, b) for b in breaches if b.check in HOLDING]

    def _choose(
        self, undecided: Sequence[Answer], incumbent: Answer | None
    ) -> tuple[Answer | None, list[Breach]]:
        """The answer that is in force after this, and the reasons for which others are held."""
        holds: list[Breach] = []
        winner, heard = incumbent, set()
        for answer in undecided:
            # A source's earlier answers give way to its newest, even if that one is held.
            if answer.source in heard or (winner and winner.precedence > answer.precedence):
                self.ruling.states[answer.id] = State.OUTRANKED
            elif findings := self._fixings.broken.get(answer.id):
                self.ruling.states[answer.id], self.ruling.findings[answer.id] = (
                    State.HELD,
                    findings,
                )
            else:
                breaches = list(self._judge(answer, incumbent))
                held = [b for b in breaches if b.check in HOLDING and not answer.accepted]
                kept = held or [b for b in breaches if b.check not in HOLDING]
                self.ruling.findings[answer.id] = [self._fixings.finding(answer, b) for b in kept]
                self.ruling.states[answer.id] = State.HELD if held else State.IN_FORCE
                winner, holds = winner if held else answer, holds + held
            heard.add(answer.source)
        if incumbent and winner != incumbent:
            self.ruling.states[incumbent.id] = State.OUTRANKED
        return winner, holds

    def _judge(self, answer: Answer, incumbent: Answer | None) -> Iterator[Breach]:
        rates, codes = self._fixings.rates(answer), self._fixings.codes(answer)
        same_day = [other for other in (incumbent, self._bundled.get(answer.day)) if other]
        yield from self._judge_moves(answer, same_day)
        yield from self._coverage.judge(codes, answer.source)
        yield from self._fixings.extra_digits(answer)
        if not answer.source.official:
            known = [self._fixings.rates(other) for other in same_day]
            yield from digits.rounding(rates, known, self._reference.last)
        if incumbent:
            lost, stored = self._fixings.codes(incumbent) - codes, self._fixings.rates(incumbent)
            yield from self._coverage.judge_loss(lost, answer.source, incumbent.source)
            for slot in np.flatnonzero(np.abs(rates - stored) > 0):
                detail = f"revises the stored {stored[slot]:.12g}"
                yield Breach("unusual", "revised", self._fixings.currencies[slot], detail)

    def _judge_moves(self, answer: Answer, same_day: Sequence[Answer]) -> Iterator[Breach]:
        """A rate that the provider is known to have published is right, however far it moved."""
        rates = self._fixings.rates(answer)
        official = [self._fixings.rates(other) for other in same_day if other.source.official]
        for breach in self._reference.judge(rates, self._neighbours(answer.day, same_day)):
            code = breach.currency
            slots = self._fixings.currencies.index(code) if code else rates > 0
            confirmed = any(np.all(rates[slots] == known[slots]) for known in official)
            if not (confirmed or (breach.rule == EXTREME and answer.source.official)):
                yield breach
            elif code:
                change = breach.detail.partition(": ")[2]
                yield Breach("unusual", "large_move", code, f"{UNUSUAL}: {change}")

    def _neighbours(self, day: date, same_day: Sequence[Answer]) -> list[Neighbour]:
        found = [Neighbour(self._fixings.rates(answer), 1) for answer in same_day]
        position = bisect_right(self._days_in_force, day)
        if not found and position < len(self._days_in_force):
            later = self._in_force[self._days_in_force[position]]
            distance = bisect_right(self.days, later.day) - bisect_right(self.days, day)
            found.append(Neighbour(self._fixings.rates(later), distance))
        return found
