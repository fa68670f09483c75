"""Putting a home's files in order before any other work."""

from fx_assets.workflows import gating
from fx_assets.workflows.home import Home


def repair(home: Home) -> None:
    home.warehouse.repair()
    with home.warehouse.writing() as con:
        # A migration leaves the days that were fetched but not yet loaded for the gate to judge.
        gating.judge(con)
    home.warehouse.publish()
