"""What our sensors share. Each is on by default, waits for runs, and backs off after a failure."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import dagster as dg

from fx_assets import calendar
from fx_assets.defs import own_runs
from fx_assets.errors import NeedsRepair, StorageError
from fx_assets.home import Home
from fx_assets.upkeep import repairs

Tick = Callable[[dg.SensorEvaluationContext, Home], Any]
BUSY = dg.SkipReason("Waiting for a run to finish.")
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 15, 3600


def sensor(
    tick: Tick, home: Home, job: Any = None, *, name: str = "", waits_for_runs: bool = True
) -> dg.SensorDefinition:
    def evaluate(context: dg.SensorEvaluationContext) -> Any:
        try:
            if waits_for_runs and own_runs.are_under_way(home, context.instance):
                return BUSY
            try:
                return tick(context, home)
            except NeedsRepair:
                return repair(context, home)
        except StorageError as fault:
            repairs.tell_of_fault(home, fault)
            return dg.SkipReason(str(fault))

    return dg.SensorDefinition(
        name or tick.__name__,
        description=tick.__doc__,
        evaluation_fn=evaluate,
        job=job,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def repair(context: dg.SensorEvaluationContext, home: Home) -> dg.SkipReason:
    repairs.repair(home)
    untold = repairs.untold(home)
    for text in untold:
        context.log.warning(text)
    return dg.SkipReason(" ".join(untold) or "fx.duckdb has just been brought up to date.")


def back_off(
    context: dg.SensorEvaluationContext, request: object, cause: str | None = None
) -> dg.SkipReason | None:
    """The same request again means that it failed, so each wait is four times the last."""
    now = calendar.now()
    name = hashlib.sha256(repr(request).encode()).hexdigest()[:12] if request else None
    cursor = json.loads(context.cursor or "{}")
    last = cursor if isinstance(cursor, dict) and cursor.get("request") == name else {}
    tries = last.get("tries", 0)
    wait = min(FIRST_WAIT_SECONDS * 4 ** (tries - 1), LONGEST_WAIT_SECONDS) if tries else 0
    # A try that lies in the future was made under a wrong clock.
    if 0 <= (waited := now.timestamp() - last.get("at", 0)) < wait:
        text = f"The last try failed. The next is in {wait - waited:.0f} seconds. {cause or ''}"
        return dg.SkipReason(text.strip())
    if name or cursor:
        state = {"request": name, "tries": tries + 1, "at": now.timestamp()} if name else {}
        context.update_cursor(json.dumps(state))
    return None
