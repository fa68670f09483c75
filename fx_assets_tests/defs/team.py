"""A team's code location: our definitions, and a blocking check of their own."""

import os

import dagster as dg
import pandas as pd

from fx_assets.definitions import build_definitions
from fx_assets_tests.test_docs import blocks


def manuals_module():
    """our_fx.py, which the page on adapting shows in parts."""
    return "\n\n".join(code for _, code, _ in blocks("docs/adapting.md"))


def team_check(asset, bad_days, seen=None, **options):
    def verdict(rows):
        days = set(rows["as_of"].astype(str))
        if seen is not None:
            seen.append(days)
        return dg.AssetCheckResult(passed=days.isdisjoint(bad_days), **options)

    @dg.asset_check(asset=asset, blocking=True)
    def team(rows: pd.DataFrame):
        return verdict(rows)

    return team


def with_check(*arguments, **options):
    theirs = dg.Definitions(asset_checks=[team_check(*arguments, **options)])
    return dg.Definitions.merge(build_definitions(), theirs)


@dg.definitions
def defs():
    return with_check("raw_rates", os.environ["TEAM_BAD_DAYS"].split())
