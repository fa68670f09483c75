"""The health of the extra currencies. It differs from the ECB's in that single rates are held."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from fx_assets.rates import calendar, jumps
from fx_assets.rates.findings import FINDINGS_NAMED, HOLDING, Finding
from fx_assets.rates.health import Health
from fx_assets.rates.selection import ECB_CURRENCIES, WITNESS, Selection

# The provider may still complete or correct this many of its newest fixings.
RECENT_FIXINGS = 5


@dataclass(frozen=True)
class ExtraHealth(Health):
    """`stored` has the days that were answered for the whole selection.

    `skipped` has the ECB's days that the provider turned out not to have, and `findings` has only
    what still needs attention.
    """

    selection: Selection
    # The days that the ECB's rates are stored for. No others are asked for.
    ecb_days: Set[date]
    # The held rates that later ones have passed by. They stay held, and need nobody's attention.
    passed_by: Sequence[Finding]
    # The day of each selected currency's newest loaded rate.
    newest_rates: Mapping[str, date]

    @cached_property
    def coverage(self) -> calendar.Span:
        days = self.ecb_days or [self.due]
        return min(days), min(max(days), self.due)

    @cached_property
    def recent(self) -> Set[date]:
        return set(sorted(self.stored | self.skipped)[-RECENT_FIXINGS:])

    @cached_property
    def refused(self) -> Set[date]:
        """The days whose reply contradicts the ECB."""
        return {finding.as_of for finding in self.findings if finding.currency == WITNESS}

    @property
    def doubts(self) -> Sequence[Finding]:
        """Frankfurter never corrects an old rate, so only recent ones are worth asking for."""
        found = [*self.findings, *self.passed_by]
        return [f for f in found if f.as_of in self.recent or f.currency == WITNESS]

    def missing(self, first: date, last: date) -> list[date]:
        lacking = self.ecb_days - self.stored - self.skipped - self.refused
        return sorted(day for day in lacking if first <= day <= last)

    def every_hold(self) -> list[Finding]:
        return sorted(f for f in (*self.findings, *self.passed_by) if f.check in HOLDING)

    def hold_incidents(self) -> list[tuple[str, Finding]]:
        """The rates that follow a change of unit are no news, though there is one more each day."""
        holds = [f for f in self.every_hold() if f.rule != jumps.FOLLOWS]
        return [(f"held {f.as_of} {f.currency}", f) for f in holds]

    @property
    def remarks(self) -> list[str]:
        """Sentences about named codes that get no rates from this provider."""
        remarks = []
        quoted = {*self.newest_rates, *(finding.currency for finding in self.every_hold())}
        if self.stored and (lacking := [c for c in self.selection.named if c not in quoted]):
            remarks.append(
                f"{self.provider.title} has no rate for {', '.join(lacking)} on any stored day, "
                "though FX_EXTRA_CURRENCIES asks for that."
            )
        if own := sorted(ECB_CURRENCIES.intersection(self.selection.words)):
            remarks.append(f"The rates for {', '.join(own)} always come from the ECB.")
        return remarks

    def describe(self, state: str, found: Sequence[Finding]) -> str:
        causes = [f for f in found if f.rule != jumps.FOLLOWS] or found[:1]
        lines = [f"{state} {calendar.describe(f.as_of for f in found)}."]
        lines += map(str, causes[:FINDINGS_NAMED])
        if more := len(found) - len(causes[:FINDINGS_NAMED]):
            lines.append(f"And {more:,} more.")
        if first := next((f for f in causes if f.check == "plausible"), None):
            lines.append(
                "If such a rate is right, release it: "
                f"fx-assets accept {first.as_of} --currency {first.currency} --reason TEXT, "
                "or in the UI Jobs > accept_held_rate > Launchpad."
            )
        return "\n".join(lines)

    def describe_absence(self, days: Sequence[date], error: str | None) -> str:
        if error:
            return super().describe_absence(days, error)
        late = ": it is late" * (not self.newest or days[-1] > self.newest)
        return f"{self.provider.title} has no fixing for {calendar.describe(days)}{late}."

    def labelled(self, text: str) -> str:
        return f"Extra currencies: {text}"
