import dagster as dg
import pytest

from fx_assets import calendar
from fx_assets.definitions import build_definitions
from fx_assets.defs import partitions
from fx_assets.defs.instance import open_instance

RATES = ["raw_rates", "validated_rates", "fx_rates"]


@pytest.fixture
def instance(home, seed_instance):
    seed_instance()
    with open_instance(home) as opened:
        yield opened


@pytest.fixture
def materialize(instance):
    """A run as the UI launches it: a selection of assets over a range, with no follow-up."""

    def run(first, last, assets=RATES, checks=True):
        selection = dg.AssetSelection.assets(*assets)
        job = dg.define_asset_job("chosen", selection if checks else selection.without_checks())
        definitions = dg.Definitions.merge(build_definitions(), dg.Definitions(jobs=[job]))
        return definitions.resolve_job_def("chosen").execute_in_process(
            instance=instance,
            tags=partitions.tags(*map(calendar.parse_day, (first, last))),
            raise_on_error=False,
        )

    return run


@pytest.fixture
def statuses(instance):
    """Each partition's status as the UI gets it: G for green, F for failed, - for missing."""

    def read(first, last, asset="fx_rates"):
        keys = [str(day) for day in calendar.days(*map(calendar.parse_day, (first, last)))]
        status = instance.get_status_by_partition(dg.AssetKey(asset), keys, partitions.DAILY)
        letters = {"MATERIALIZED": "G", "FAILED": "F", "IN_PROGRESS": "P"}
        return "".join(letters[status[key].value] if status[key] else "-" for key in keys)

    return read


@pytest.fixture
def tick(instance):
    """Evaluates a sensor and carries out what it asks for. Returns its run requests."""
    cursors = {}

    def evaluate(name):
        return outcome(name).run_requests

    def outcome(name):
        definitions = build_definitions()
        sensor = definitions.resolve_sensor_def(name)
        with dg.build_sensor_context(
            instance, cursors.get(name), definitions=definitions
        ) as context:
            result = sensor.evaluate_tick(context)
        cursors[name] = result.cursor
        for event in result.asset_events:
            instance.report_runless_asset_event(event)
        for request in result.run_requests:
            definitions.resolve_job_def(sensor.job_name).execute_in_process(
                request.run_config, instance, tags=request.tags, raise_on_error=False
            )
        return result

    evaluate.reason = lambda name: outcome(name).skip_message
    return evaluate
