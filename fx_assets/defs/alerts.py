"""Turning what has happened into one message."""

from datetime import timedelta

import dagster as dg
from filelock import FileLock

from fx_assets import notify
from fx_assets.defs.resources import Home
from fx_assets.defs.runs import ours as runs
from fx_assets.defs.runs.failures import why_failed
from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.rates import calendar
from fx_assets.warehouse import notices

_SEEN = "fx/reported"
# News that no URL would take for this long is given up, so that a mended URL gets no flood.
KEPT_FOR = timedelta(days=2)
MOST_NOTICES = 20


def note_failed_runs(fx: Home, instance: dg.DagsterInstance) -> None:
    """Held days and source faults write their own notices; other failures get theirs here."""
    for run in runs.recent(instance, KEPT_FOR, dg.DagsterRunStatus.FAILURE):
        if _SEEN in run.tags:
            continue
        error = why_failed(instance, run.run_id)
        if not isinstance(error, HeldError | SourceError) and run.job_name != "accept_held_day":
            note_failure(fx, error, f"Run {run.run_id[:8]} of {run.job_name} failed. {error}")
        instance.add_run_tags(run.run_id, {_SEEN: "true"})


def note_failure(fx: Home, error: FxError, text: str) -> None:
    """The same failure is told once a day."""
    with fx.warehouse.transaction() as con:
        notices.add(con, notices.Kind.FAILED, f"{calendar.now().date()} {error}", text)


def unsent(fx: Home) -> list[notices.Notice]:
    with fx.warehouse.transaction() as con:
        return notices.unsent(con)


def deliver(fx: Home) -> bool:
    """Send all unsent notices as one message. False if no URL took it; they are then kept."""
    # A lock of its own, so that a slow receiver never holds up a load.
    with FileLock(fx.settings.home / "warehouse" / "outbox.lock"):
        news = unsent(fx)
        current = [notice for notice in news if notice.raised_at > calendar.utc() - KEPT_FOR]
        if current and not send(fx, current):
            return False
        if news:
            with fx.warehouse.transaction() as con:
                notices.mark_sent(con, news)
    return True


def send(fx: Home, news: list[notices.Notice]) -> bool:
    if not (urls := fx.settings.notify_urls.get_secret_value()):
        return True
    kinds = dict.fromkeys(notice.kind for notice in news)
    texts = [notice.text for notice in news[:MOST_NOTICES]]
    if len(news) > MOST_NOTICES:
        texts.append(f"And {len(news) - MOST_NOTICES} more: see `fx-assets status`.")
    urgent = not notices.URGENT.isdisjoint(kinds)
    return notify.send(urls, f"fx-assets: {', '.join(kinds)}", "\n\n".join(texts), urgent=urgent)
