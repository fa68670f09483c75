"""Telling people the news: each incident once, and what belongs together as one message."""

from collections.abc import Iterator, Sequence, Set
from datetime import date, timedelta

from filelock import FileLock

from fx_assets import calendar, remedies
from fx_assets.alerts import notices, notify
from fx_assets.alerts.notices import Kind, Notice
from fx_assets.books import close_tables
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.providers import ECB, ECB_SITE, Provider, find
from fx_assets.rates import healths
from fx_assets.rates.health import Health

# News that no URL would take for this long is given up, so that a fixed URL gets no flood.
KEPT_FOR = timedelta(days=2)
MOST_NOTICES = 20
# The daemon makes the sixth try after 31 hours, so a short outage at the ECB troubles nobody.
TRIES_TO_CONFIRM = 6


def news(home: Home) -> list[Notice]:
    """The unsent notices, after adding one for each incident that has begun or ended."""
    with home.warehouse.reading() as con:
        told = notices.incidents(con)
        changes = close_tables.notices_of_changes(con)
        are_told = all(notices.exists(con, Kind.CLOSED, key) for key in changes)
        if are_told and _ongoing(healths.read_all(con, home.settings), told) == told:
            return notices.unsent(con)
    with home.warehouse.writing() as con:
        states, told = healths.read_all(con, home.settings), notices.incidents(con)
        for state in states:
            for kind, text in _changes(state, _told_of(state.provider, told)):
                notices.add(con, kind, state.labelled(text))
        for key, text in changes.items():
            notices.add(con, Kind.CLOSED, text, once=key)
        notices.store_incidents(con, _ongoing(states, told))
        return notices.unsent(con)


def _told_of(provider: Provider, told: Set[str]) -> set[str]:
    own = {each for each in told if (find(each.partition(" ")[0]) or ECB).name == provider.name}
    return {subject.removeprefix(provider.prefix) for subject in own}


def _ongoing(states: Sequence[Health], told: Set[str]) -> set[str]:
    """A process that runs without FX_EXTRA_CURRENCIES or FX_PUBLISH_URL leaves their incidents."""
    subjects = set(told)
    for state in states:
        prefix = state.provider.prefix
        subjects -= {prefix + subject for subject in _told_of(state.provider, told)}
        subjects |= {prefix + subject for subject in _incidents(state)}
    if not any(state.delivery for state in states):
        subjects |= told & {"delivery"}
    return subjects


def _incidents(state: Health) -> set[str]:
    return {
        *(subject for subject, _ in state.hold_incidents()),
        *(f"incomplete {gap.as_of}" for gap in state.gaps()),
        *(f"gap {days[0]}" for days in _outages(state)),
        *(f"required {code}" for code in state.absent_currencies),
        *(["unconfirmed"] if _long_unconfirmed(state) else []),
        *(["delivery"] if state.delivery_error else []),
    }


def _long_unconfirmed(state: Health) -> bool:
    days = state.unconfirmed - {finding.as_of for finding in state.findings}
    return any(r.tries >= TRIES_TO_CONFIRM for day, r in state.retries.items() if day in days)


def _outages(state: Health) -> list[list[date]]:
    """The stretches of days that have been asked for in vain. Each is one incident as it grows."""
    failed = {
        day
        for day, retry in state.retries.items()
        if state.missing(day, day)
        and day not in state.waiting
        and (retry.error or state.provider.is_late(day, retry.at))
    }
    stretches = calendar.spans(failed, state.provider.is_open)
    return [state.provider.open_days(*stretch) for stretch in stretches]


def _changes(state: Health, told: Set[str]) -> Iterator[tuple[Kind, str]]:
    if holds := [f for subject, f in state.hold_incidents() if subject not in told]:
        yield Kind.HELD, state.describe("Held", holds)
    if gaps := [f for f in state.gaps() if f"incomplete {f.as_of}" not in told]:
        yield Kind.INCOMPLETE, state.describe("Incomplete", gaps)
    if state.shortfall and any(f"required {c}" not in told for c in state.absent_currencies):
        yield Kind.REQUIRED, state.shortfall
    if "unconfirmed" not in told and _long_unconfirmed(state):
        confirm = remedies.load_from(ECB_SITE.name, min(state.unconfirmed), max(state.unconfirmed))
        text = (
            f"Only Frankfurter has given {calendar.describe(state.unconfirmed)}, and the ECB's "
            f"file has not confirmed it. To see why: {confirm}."
        )
        yield Kind.UNCONFIRMED, text
    for days in _outages(state):
        if f"gap {days[0]}" not in told:
            error = state.retries[days[-1]].error
            yield Kind.FAILED if error else Kind.LATE, state.describe_absence(days, error)
    if state.delivery_error and "delivery" not in told:
        yield Kind.UNDELIVERED, f"{state.delivery_error} It is tried again. The rates still load."
    if state.delivery and not state.delivery_error and "delivery" in told:
        yield Kind.RECOVERED, "Recovered: the tables in Postgres are up to date."
    for subject in sorted(told):
        if subject.startswith("gap ") and date.fromisoformat(subject[4:]) in state.stored:
            yield Kind.RECOVERED, f"Recovered: the fixing of {subject[4:]} has arrived."


def note_failure(home: Home, error: FxError, text: str) -> None:
    """The same failure is told once a day."""
    with home.warehouse.writing() as con:
        notices.add(con, Kind.FAILED, text, once=f"{calendar.now().date()} {error}")


def deliver(home: Home) -> bool:
    """Send the news as one message. If no URL takes it, it is kept and the result is False."""
    # Sending has a lock of its own, so that a slow receiver never holds up a load.
    with FileLock(home.settings.home / "warehouse" / "outbox.lock"):
        unsent, taken = news(home), True
        # News that was refused before goes apart, so that it can never hold up later news.
        for refused in (True, False):
            if batch := [notice for notice in unsent if notice.refused == refused]:
                current = [n for n in batch if n.raised_at > calendar.utc() - KEPT_FOR]
                sent = not current or send(home, current)
                with home.warehouse.writing() as con:
                    notices.mark(con, batch, sent=sent)
                taken = taken and sent
    return taken


def send(home: Home, unsent: list[Notice]) -> bool:
    if not (urls := home.settings.notify_urls.get_secret_value()):
        return True
    kinds = dict.fromkeys(notice.kind for notice in unsent)
    texts = [notice.text for notice in unsent[:MOST_NOTICES]]
    if len(unsent) > MOST_NOTICES:
        texts.append(f"And {len(unsent) - MOST_NOTICES} more: see `fx-assets status`.")
    urgent = not notices.URGENT.isdisjoint(kinds)
    return notify.send(urls, f"fx-assets: {', '.join(kinds)}", "\n\n".join(texts), urgent=urgent)
