"""What the gate found in an answer, and how to say it."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from fx_assets.errors import plain
from fx_assets.rates import calendar
from fx_assets.rates.providers import ECB_SITE

# A finding of one of these checks holds its day. The other two are `complete` and `unusual`.
HOLDING = ("schema", "plausible")
FINDINGS_NAMED = 3

_LAUNCHPAD = "or in the UI Jobs > load_rates > Materialize all > Open launchpad"
_FROM_THE_ECB = (
    "load it from the ECB's own file: fx-assets sync --from {day} --to {day} --source ecb, "
    f"{_LAUNCHPAD}, with source: ecb for raw_rates."
)
_FROM_A_FILE = "wait for the ECB to correct it, or load a corrected file with --from and --source."
ADVICE = {
    "schema": "Such a day is never acceptable. To replace it, {remedy}",
    "plausible": "Compare it with the ECB's figures.\nIf it is right, release it: fx-assets accept "
    "{day} --reason TEXT, or in the UI Jobs > accept_held_day > Launchpad.\nIf not, {remedy}",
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


def summarize(findings: Sequence[Finding]) -> str:
    """The first few findings, and what to do about them."""
    lines = [str(finding) for finding in findings[:FINDINGS_NAMED]]
    if len(findings) > FINDINGS_NAMED:
        lines.append(f"And {len(findings) - FINDINGS_NAMED:,} more.")
    for check, advice in ADVICE.items():
        if first := min((f for f in findings if f.check == check), default=None):
            remedy = _FROM_A_FILE if first.source == ECB_SITE.name else _FROM_THE_ECB
            lines.append(advice.format(day=first.as_of, remedy=remedy.format(day=first.as_of)))
    return "\n".join(lines)


def describe(state: str, findings: Sequence[Finding]) -> str:
    """The summary under a line such as 'Held 2024-03-13.'"""
    return f"{state} {calendar.describe(f.as_of for f in findings)}.\n{summarize(findings)}"
