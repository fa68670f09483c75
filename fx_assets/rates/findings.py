"""What the gate found in an answer, and how to say it."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from fx_assets.errors import plain
from fx_assets.rates import calendar
from fx_assets.rates.providers import ECB, ECB_SITE, Provider

# This stands for any blocking check of a user's, whose name is then the finding's rule.
BLOCKING = "blocking"
# A finding of one of these checks holds its day or rate. Those of `complete` and `unusual` do not.
GATES = ("schema", "plausible")
HOLDING = (*GATES, BLOCKING)
# The rules for single rates that the next fixing may overturn, and the one that repeats a hold.
CONFIRMABLE, FOLLOWS = ("jump", "inverted"), "follows_unit_change"
FINDINGS_NAMED = 3

_LAUNCHPAD = "or in the UI Jobs > load_rates > Materialize all > Open launchpad"
_FROM_THE_ECB = (
    "load it from the ECB's own file: fx-assets sync --from {day} --to {day} --source ecb, "
    f"{_LAUNCHPAD}, with source: ecb for raw_rates."
)
_FROM_A_FILE = "wait for the ECB to correct it, or load a corrected file with --from and --source."
_MATERIALIZE_AGAIN = (
    "See that run for the cause. When the check or the rates are put right, materialize the days "
    "again with it. If the check has been removed: fx-assets accept {day} --reason TEXT"
)
ADVICE_ON_RATES = {
    "plausible": "If such a rate is right, release it: fx-assets accept {day} --currency {code} "
    "--reason TEXT, or in the UI Jobs > accept_held_rate > Launchpad.",
    BLOCKING: _MATERIALIZE_AGAIN,
}
ADVICE = {
    "schema": "Such a day is never acceptable. To replace it, {remedy}",
    "plausible": "Compare it with the ECB's figures.\nIf it is right, release it: fx-assets accept "
    "{day} --reason TEXT, or in the UI Jobs > accept_held_day > Launchpad.\nIf not, {remedy}",
    BLOCKING: _MATERIALIZE_AGAIN,
    "complete": "The ECB's own file settles this: fx-assets sync --source ecb",
    "unusual": "This holds nothing. Look at it if your books depend on that currency.",
}


class Breach(NamedTuple):
    """A rule that a fixing breaks. The currency is empty if the rule is about the whole day."""

    check: str
    rule: str
    currency: str
    detail: str


class Finding(NamedTuple):
    as_of: date
    check: str
    rule: str
    currency: str
    value: str
    detail: str
    source: str

    def __str__(self) -> str:
        subject = f"{self.as_of} {plain(self.currency)}".strip()
        value = f" = {plain(self.value)}" if self.value else ""
        return f"{subject}{value}: {self.detail} (rule {self.rule})."


def summarize(findings: Sequence[Finding], provider: Provider = ECB) -> str:
    """The first few findings, and what to do about them."""
    causes = [finding for finding in findings if finding.rule != FOLLOWS] or findings[:1]
    lines = [str(finding) for finding in causes[:FINDINGS_NAMED]]
    if more := len(findings) - len(lines):
        lines.append(f"And {more:,} more.")
    for check, advice in (ADVICE if provider.is_primary else ADVICE_ON_RATES).items():
        if first := min((f for f in causes if f.check == check), default=None):
            remedy = _FROM_A_FILE if first.source == ECB_SITE.name else _FROM_THE_ECB
            remedy = remedy.format(day=first.as_of)
            lines.append(advice.format(day=first.as_of, code=first.currency, remedy=remedy))
    return "\n".join(lines)


def describe(state: str, findings: Sequence[Finding], provider: Provider = ECB) -> str:
    """The summary under a line such as 'Held 2024-03-13.'"""
    days = calendar.describe(finding.as_of for finding in findings)
    return f"{state} {days}.\n{summarize(findings, provider)}"
