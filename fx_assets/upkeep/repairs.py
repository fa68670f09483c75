"""Putting a home's files in order, and telling someone when they cannot be used."""

import threading
from contextlib import suppress
from pathlib import Path

from fx_assets import calendar
from fx_assets.alerts import notices
from fx_assets.alerts.notices import Kind, Notice
from fx_assets.errors import StorageError
from fx_assets.home import Home
from fx_assets.rates import kinds, loading
from fx_assets.upkeep import incidents
from fx_assets.warehouse import copies, published
from fx_assets.warehouse.sql import mark_for_publication

# This stands in for the marker files of a home that cannot be written at all.
_told: set[Path] = set()
_telling = threading.Lock()


def restore(home: Home) -> None:
    """If either database is lost, damaged, edited or behind, make it again from the other."""
    if not home.warehouse.is_sound():
        home.warehouse.repair(kinds.derive_again)


def repair(home: Home) -> None:
    """Also read every table for damage, and judge what a killed run has left."""
    home.warehouse.repair(kinds.derive_again)
    for provider in home.settings.providers:
        loading.judge(home, provider)
    _follow_calendars(home)
    home.warehouse.publish()


def _follow_calendars(home: Home) -> None:
    """A calendar changes with the source and with the package `holidays`, and not by any write."""
    if not home.warehouse.published.exists():
        return
    with published.reading(home.settings.home) as con:
        is_outdated = copies.has_outdated_calendar(con)
    if is_outdated:
        with home.warehouse.writing() as con:
            mark_for_publication(con)


def untold(home: Home) -> list[str]:
    """What has been repaired since the last message."""
    with home.warehouse.reading() as con:
        unsent = notices.unsent(con)
    kinds = Kind.REPAIRED, Kind.EDITED
    return [notice.text for notice in unsent if notice.kind in kinds and not notice.refused]


def tell_of_fault(home: Home, fault: StorageError) -> None:
    """Send at once, since the outbox is in the warehouse. An empty file limits it to once a day."""
    marker = home.settings.home / f"fault-told-{calendar.now().date()}"
    # The sensors are threads of one process, and all of them find a fault at the same moment.
    with _telling:
        if marker in _told or marker.exists():
            return
        if incidents.send(home, [Notice("", Kind.FAILED, str(fault), calendar.utc())]):
            try:
                marker.touch()
            except OSError:
                _told.add(marker)


def forget_faults(home: Home) -> None:
    """A command has worked from start to end, so the next fault is news."""
    _told.clear()
    for marker in home.settings.home.glob("fault-told-*"):
        with suppress(FileNotFoundError):
            marker.unlink()
