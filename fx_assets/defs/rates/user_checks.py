"""Carrying the results of users' blocking checks from Dagster's runs into the warehouse.

Dagster skips what is downstream of a failed check in that run only. With this record, no other run
publishes the same answer either.
"""

import dagster as dg

from fx_assets.defs import discovery, partitions
from fx_assets.defs.instance import queries
from fx_assets.defs.runs.failures import blocks
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import check_runs, healths, team_checks
from fx_assets.rates.findings import GATES
from fx_assets.rates.gate.user_checks import Outcome
from fx_assets.rates.team_checks import Origin, Place, RunChecks


def defined(
    context: dg.AssetExecutionContext,
    provider: Provider,
    stages: tuple[str, ...] = ("raw", "validated"),
) -> dict[str, str]:
    """Each blocking check of the code location but the gate's own, with the step that runs it."""
    assets = [dg.AssetKey(provider.named(stage)) for stage in stages]
    gates = [dg.AssetCheckKey(dg.AssetKey(provider.named("raw")), name) for name in GATES]
    return {
        key.to_user_string(): step
        for key, step in queries.blocking_checks(context).items()
        if key.asset_key in assets and key not in gates
    }


def of_run(context: dg.AssetExecutionContext, home: Home, provider: Provider) -> RunChecks:
    """Those in our source are in every run, and a script's are its own affair: neither is kept."""
    checks = set(defined(context, provider))
    by_origin: dict[Origin, set[str]] = {}
    module, location = home.settings.definitions, queries.location_of(context.run)
    in_module = checks & discovery.checks_in(discovery.in_setting(home))
    if module:
        by_origin[Origin(Place.MODULE, module)] = in_module
    if location:
        merged = checks - in_module
        if merged:
            merged -= discovery.checks_in(discovery.in_source(home))
        by_origin[Origin(Place.LOCATION, location)] = merged
    return RunChecks(checks, by_origin)


def begin(context: dg.AssetExecutionContext, home: Home, provider: Provider, stage: str) -> None:
    """Note which answers this run shows to the checks of its asset."""
    if steps := defined(context, provider, (stage,)):
        span = healths.of(home, provider).within(partitions.span_of(context))
        checks = of_run(context, home, provider)
        with home.warehouse.writing() as con:
            team_checks.follow(con, provider, checks)
            check_runs.begin(con, provider, span, context.run.run_id, steps)


def collect(home: Home, instance: dg.DagsterInstance, current: dg.DagsterRun | None = None) -> bool:
    """Store the results that have come since. Returns whether one is a failure."""
    if current and current.parent_run_id:
        collect(home, instance)
        with home.warehouse.writing() as con:
            check_runs.repeat(con, current.parent_run_id, current.run_id)
    with home.warehouse.reading() as con:
        begun = check_runs.begun(con)
    outcomes = {}
    for row in begun:
        # The run's state is read first, since a result may come until it has finished.
        run = instance.get_run_by_id(row.run_id)
        outcome = _outcome(instance, row) if run else None
        if outcome or (run and run.is_finished):
            outcomes[row.id] = outcome
    if outcomes:
        with home.warehouse.writing() as con:
            check_runs.finish(con, outcomes)
    if has_failed := Outcome.FAILED in outcomes.values():
        home.warehouse.publish()
    return has_failed


def _outcome(instance: dg.DagsterInstance, row: check_runs.Begun) -> Outcome | None:
    """As in Dagster, a check that only warns does not block, and one that raises does."""
    kinds = {dg.DagsterEventType.ASSET_CHECK_EVALUATION, dg.DagsterEventType.STEP_FAILURE}
    outcome = None
    for entry in instance.all_logs(row.run_id, kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            if event.step_key == row.step and not outcome:
                outcome = Outcome.FAILED
        elif (
            found := event.asset_check_evaluation_data
        ).asset_check_key.to_user_string() == row.check:
            outcome = Outcome.FAILED if blocks(found) else Outcome.PASSED
    return outcome
