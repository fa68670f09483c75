"""What the gate found in an answer, and how to say it."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

from fx_assets import remedies
from fx_assets.errors import plain
from fx_assets.providers import ECB_SITE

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


def advice_for_a_day(finding: Finding) -> str | None:
    day = finding.as_of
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


def summarize(
    findings: Sequence[Finding], advice: Callable[[Finding], str | None] = advice_for_a_day
) -> str:
    """The first few findings, and what to do about them."""
    causes = [finding for finding in findings if finding.rule != FOLLOWS] or findings[:1]
    lines: list[str | None] = [str(finding) for finding in causes[:FINDINGS_NAMED]]
    if len(findings) > len(lines):
        lines.append(f"And {len(findings) - len(lines):,} more.")
    for check in (*HOLDING, "complete", "unusual"):
        first = min((finding for finding in causes if finding.check == check), default=None)
        if first:
            lines.append(_advice_for_a_check(first) if check == BLOCKING else advice(first))
    return "\n".join(filter(None, lines))


def _advice_for_a_check(finding: Finding) -> str:
    return (
        "See that run for the cause. When the check or the rates are put right, materialize the "
        f"days again with it. If the check has been removed: {remedies.accept(finding.as_of)}."
    )
