"""The code location's entry point."""

import dagster as dg

from fx_assets.defs.assembly import build_definitions

__all__ = ["build_definitions", "defs"]


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions()
