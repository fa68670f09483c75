"""Keeping the check results that the UI shows true between runs.

The UI shows each check's last result. But time alone makes rates late, a run that fails to fetch
leaves its checks looking failed, and a run over good days hides a day that is still held.
"""

from datetime import date

import dagster as dg

from fx_assets.defs.rates import checks, findings
from fx_assets.defs.resources import Home
from fx_assets.rates import calendar
from fx_assets.warehouse import loads, quarantine


def corrections(fx: Home, instance: dg.DagsterInstance) -> list[dg.AssetCheckEvaluation]:
    keys = [*checks.quality_rules.check_keys, *checks.stored_rates.check_keys]
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    shown = {
        key: record.evaluation
        for key, record in records.items()
        if record.status.value != "PLANNED" and record.evaluation
    }
    with fx.warehouse.transaction() as con:
        held = quarantine.holds(con, date.min, date.max)
        results = [
            findings.quality_check("schema", held),
            findings.quality_check("plausible", held),
            findings.complete(con, fx),
            findings.required_currencies(con, fx),
            findings.fresh(con, fx),
        ]
        if len(shown) < len(keys):
            newest = loads.newest_fixing(con) or calendar.FIRST_DAY
            unusual = findings.quality_check(
                "unusual", quarantine.screen(con, newest, newest).findings
            )
            results += [unusual, findings.stored_schema(con, date.min, date.max)]
    return [
        dg.AssetCheckEvaluation(
            key.asset_key,
            key.name,
            result.passed,
            result.metadata,
            severity=result.severity,
            description=result.description,
        )
        for result in results
        if (key := findings.key(result)) not in shown
        or shown[key].description != result.description
    ]
