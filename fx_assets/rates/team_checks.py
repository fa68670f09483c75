"""The home's memory of a team's blocking checks, so that a run that lacks one opens no gate."""

from collections.abc import Mapping, Set
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from fx_assets import calendar, remedies
from fx_assets.errors import FxError, UsageError, plain
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.warehouse.sql import Connection, column, mark_for_publication


class Place(StrEnum):
    MODULE = "module"
    LOCATION = "location"


class Origin(NamedTuple):
    """The module in FX_DEFINITIONS, or a team's code location."""

    place: Place
    name: str


class RunChecks(NamedTuple):
    """The blocking checks that one run has for a provider, besides the gate's own."""

    defined: Set[str] = frozenset()
    # Those of them that the home is to remember, for each origin that the run has.
    by_origin: Mapping[Origin, Set[str]] = MappingProxyType({})


NO_CHECKS = RunChecks()


def follow(con: Connection, provider: Provider, run: RunChecks) -> None:
    """Remember the checks that the run's origins have, and retire those that they have dropped."""
    known = _awaited(con, provider)
    for origin, checks in run.by_origin.items():
        had = {check for check, place in known if place == origin}
        for check in sorted(checks - had):
            con.execute(
                "INSERT INTO team_checks VALUES (?, ?, ?, ?, ?, NULL, NULL)",
                [provider.name, check, origin.place.value, origin.name, calendar.utc()],
            )
        for check in had - checks:
            con.execute(
                """UPDATE team_checks SET retired_at = ?, reason = 'Its origin no longer has it.'
                WHERE check_name = ? AND place = ? AND origin = ? AND retired_at IS NULL""",
                [calendar.utc(), check, origin.place.value, origin.name],
            )
        if had != checks:
            mark_for_publication(con)


def lacking(con: Connection, provider: Provider, run: RunChecks) -> dict[str, Origin]:
    """The checks that the home waits for and the run does not have."""
    return {check: origin for check, origin in _awaited(con, provider) if check not in run.defined}


def describe_lack(check: str, origin: Origin) -> str:
    if origin.place == Place.MODULE:
        way = f"It came from a setting: set FX_DEFINITIONS={origin.name}."
    else:
        way = (
            f"It came from the code location {origin.name}: leave the load to that, "
            "or set FX_DEFINITIONS to a module that has the check."
        )
    return f"This run does not have it. {way} If it is gone for good: {remedies.retire(check)}."


def retire(home: Home, name: str, reason: str) -> str:
    """Stop waiting for a check, which is named with its asset or without. Returns its full name."""
    if not reason.strip():
        raise UsageError("Retiring a check needs a reason.")
    with home.warehouse.writing() as con:
        query = "SELECT DISTINCT check_name FROM team_checks WHERE retired_at IS NULL ORDER BY 1"
        awaited: list[str] = column(con, query)
        meant = [check for check in awaited if name in (check, check.partition(":")[2])]
        if not meant:
            others = ", ".join(awaited) or "none"
            raise FxError(f"The home waits for no check '{plain(name)}'. It waits for {others}.")
        if len(meant) > 1:
            raise UsageError(f"Two checks have that name. Say which: {' or '.join(meant)}.")
        con.execute(
            """UPDATE team_checks SET retired_at = ?, reason = ?
            WHERE check_name = ? AND retired_at IS NULL""",
            [calendar.utc(), reason, meant[0]],
        )
        mark_for_publication(con)
    home.warehouse.publish()
    return meant[0]


def _awaited(con: Connection, provider: Provider) -> list[tuple[str, Origin]]:
    """A check that has both origins comes last with its module, which is the easier remedy."""
    rows = con.execute(
        """SELECT check_name, place, origin FROM team_checks
        WHERE provider = ? AND retired_at IS NULL ORDER BY check_name, place""",
        [provider.name],
    )
    return [(check, Origin(Place(place), name)) for check, place, name in rows.fetchall()]
