"""The sensor that keeps the checks' results true between runs."""

from collections.abc import Mapping

import dagster as dg

from fx_assets.defs import closes, delivery, sensors
from fx_assets.defs.instance import queries
from fx_assets.defs.rates import assets, other_providers
from fx_assets.home import Home
from fx_assets.providers import ECB
from fx_assets.rates import healths


def definitions(home: Home) -> dg.Definitions:
    return dg.Definitions(sensors=[sensors.sensor(health_sensor, home)])


def health_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.SensorResult | dg.SkipReason:
    """Keeps the checks' results in the UI true between runs.

    The UI shows what the last run said. But time alone makes rates late, a run that fails to fetch
    leaves its checks unevaluated, and a run over good days hides a day that is still held.
    """
    events: list[dg.AssetCheckEvaluation] = []
    checks = {
        provider: other_providers.checks_of(provider) for provider in home.settings.other_providers
    }
    the_ecbs = [assets.GATE, assets.PUBLISHED, closes.CHECKS]
    for provider, own_checks in {ECB: the_ecbs, **checks}.items():
        keys = [spec.key for each in own_checks for spec in each.specs().values()]
        shown = queries.shown_checks(context.instance, keys)
        if any(check.is_running for check in shown.values()):
            continue
        health = healths.of(home, provider)
        if health.delivery_error:
            events += _delivery_fault(context.instance, health.delivery_error)
        unknown = {key for key, check in shown.items() if not check.evaluation}
        results: dict[dg.AssetCheckKey, dg.AssetCheckResult] = {}
        for each in own_checks:
            results |= each.standing_results(home, health, unknown)
        events += _corrections(context.instance, shown, results)
    if not events:
        return dg.SkipReason("The checks' results are true. This acts when that changes.")
    return dg.SensorResult(asset_events=events)


def _delivery_fault(instance: dg.DagsterInstance, error: str) -> list[dg.AssetCheckEvaluation]:
    """A delivery that fails never gets to its check, whose page would then have no reason."""
    shown = queries.shown_checks(instance, [delivery.CHECK])
    if shown[delivery.CHECK].is_running:
        return []
    failed = dg.AssetCheckResult(passed=False, description=error)
    return _corrections(instance, shown, {delivery.CHECK: failed})


def _corrections(
    instance: dg.DagsterInstance,
    shown: Mapping[dg.AssetCheckKey, queries.Shown],
    results: Mapping[dg.AssetCheckKey, dg.AssetCheckResult],
) -> list[dg.AssetCheckEvaluation]:
    """An event for each check whose result in the UI is no longer true, or looks outdated."""
    events = []
    for key, (last, is_current, _) in shown.items():
        latest = results.get(key) or last
        assert latest, "A check without a result has been worked out above."
        if not (last and is_current and last.description == latest.description):
            events.append(queries.for_latest_materialization(instance, key, latest))
    return events
