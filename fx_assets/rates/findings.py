"""What the gate found in an answer, and how to say it."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from fx_assets import remedies
from fx_assets.errors import plain
from fx_assets.rates import calendar
from fx_assets.rates.providers import ECB, ECB_SITE, Provider

# This stands for any blocking check of a user's, whose name is then the finding's rule.
BLOCKING = "blocking"
# A finding of one of these checks holds its day or rate. Those of `complete` and `unusual` do not.
GATES = ("schema", "plausible")
HOLDING = (*GATES, BLOCKING)
# The rules for a bank's rates. The last stands for either, until the next fixing has come.
FAR, FROZEN, DOUBTFUL = "far_from_ecb", "frozen", "doubtful"
# The rules for single rates that the next fixing may overturn.
CONFIRMABLE = ("jump", "inverted", DOUBTFUL)
# The rule that repeats a hold.
FOLLOWS = "follows_unit_change"
FINDINGS_NAMED = 3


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
    for check in (*HOLDING, "complete", "unusual"):
        first = min((finding for finding in causes if finding.check == check), default=None)
        if first and (advice := _advice(first, provider)):
            lines.append(advice)
    return "\n".join(lines)


def _advice(finding: Finding, provider: Provider) -> str | None:
    day = finding.as_of
    if finding.check == BLOCKING:
        return (
            "See that run for the cause. When the check or the rates are put right, materialize "
            f"the days again with it. If the check has been removed: {remedies.accept(day)}."
        )
    if not provider.is_primary:
        remedy = remedies.accept(day, finding.currency, provider.key_in_records or "")
        release = f"If such a rate is right, release it: {remedy}."
        return release if finding.check == "plausible" else None
    from_the_ecb = remedies.load_from(ECB_SITE.name, day, day)
    remedy = f"load it from the ECB's own file: {from_the_ecb}."
    if finding.source == ECB_SITE.name:
        corrected = remedies.load_from("FILE", day, day)
        remedy = f"wait for the ECB to correct it, or load a corrected file: {corrected}."
    return {
        "schema": f"Such a day is never acceptable. To replace it, {remedy}",
        "plausible": "Compare it with the ECB's figures.\n"
        f"If it is right, release it: {remedies.accept(day)}.\nIf not, {remedy}",
        "complete": f"The ECB's own file settles this: {from_the_ecb}.",
        "unusual": "This holds nothing. Look at it if your books depend on that currency.",
    }[finding.check]


def describe(state: str, findings: Sequence[Finding], provider: Provider = ECB) -> str:
    """The summary under a line such as 'Held 2024-03-13.'"""
    days = calendar.describe(finding.as_of for finding in findings)
    return f"{state} {days}.\n{summarize(findings, provider)}"
