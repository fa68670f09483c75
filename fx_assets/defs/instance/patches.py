"""The releases of Dagster on which we write its events ourselves. Any other writes its own."""

import logging
from pathlib import Path

import dagster as dg

# The parity test has passed on each of these.
TESTED = ("1.13.27", "1.13.28", "1.13.29", "1.13.33", "1.13.35")


def is_tested() -> bool:
    return dg.__version__ in TESTED


def tell_cost_once(folder: Path) -> None:
    marker = folder / f"untested-{dg.__version__}"
    if marker.exists():
        return
    marker.touch()
    logging.getLogger(__name__).warning(
        "The faster storage of fx-assets is not tested on Dagster %s, so Dagster's own is used. "
        "The results are the same, but loading all history takes minutes instead of seconds. "
        "The newest tested release is %s.",
        dg.__version__,
        TESTED[-1],
    )
