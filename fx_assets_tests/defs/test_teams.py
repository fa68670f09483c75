"""Our definitions beside a team's own."""

import dagster as dg
import pandas as pd
import pytest

from fx_assets.definitions import build_definitions
from fx_assets_tests.stand_in import ecb_history


def test_a_monthly_asset_gets_its_whole_month(server, load, instance):
    @dg.asset(partitions_def=dg.MonthlyPartitionsDefinition("2024-01-01", timezone="Europe/Berlin"))
    def monthly(fx_rates: pd.DataFrame):
        return sorted(set(fx_rates["as_of"].astype(str)))

    load("2024-02-27", "2024-04-03")
    job = dg.define_asset_job("months", [monthly])
    merged = dg.Definitions.merge(dg.Definitions([monthly], jobs=[job]), build_definitions())
    result = merged.resolve_job_def("months").execute_in_process(partition_key="2024-03-01")
    march = sorted(day for day in ecb_history() if day.startswith("2024-03"))
    assert result.output_for_node("monthly") == march


def test_a_teams_job_is_not_ours_whatever_its_name(server, instance, tick, monkeypatch):
    @dg.op
    def fit():
        raise ValueError("their secret")

    @dg.job
    def retrain():
        fit()

    monkeypatch.setenv("FX_UNTIL", "1999-01-05")
    assert not retrain.execute_in_process(instance=instance, raise_on_error=False).success
    instance.create_run_for_job(retrain, status=dg.DagsterRunStatus.STARTED)
    assert len(tick("catch_up_sensor")) == 1
    tick("alert_sensor")
    assert server.titles() == ["rates loaded"]


def test_a_teams_step_that_fails_in_a_run_with_ours_is_not_told(
    server, instance, tick, monkeypatch
):
    @dg.asset(deps=["fx_rates"])
    def revenue():
        raise ValueError("their secret")

    monkeypatch.setenv("FX_UNTIL", "1999-01-04")
    merged = dg.Definitions.merge(dg.Definitions([revenue]), build_definitions())
    keys = [dg.AssetKey(name) for name in ("raw_rates", "validated_rates", "fx_rates", "revenue")]
    result = merged.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance, asset_selection=keys, partition_key="1999-01-04", raise_on_error=False
    )
    tick("alert_sensor")
    assert (result.success, server.titles()) == (False, ["rates loaded"])


@pytest.mark.parametrize(
    "table",
    [
        "raw_rates",
        "validated_rates",
        "fx_rates",
        "fx_rates_daily",
        "fx_rates_monthly",
        "fx_forecasts",
    ],
)
def test_every_table_loads_as_an_input(history, sql, table):
    @dg.asset(ins={"rows": dg.AssetIn(table)})
    def mine(rows: pd.DataFrame):
        return len(rows), list(rows.columns), rows.select_dtypes(object).columns

    job = dg.define_asset_job("job", [mine])
    merged = dg.Definitions.merge(dg.Definitions([mine], jobs=[job]), build_definitions())
    count, columns, texts = (
        merged.resolve_job_def("job").execute_in_process().output_for_node("mine")
    )
    assert set(texts) <= {"base", "currency", "quote", "source", "provider"}
    if table.startswith("fx_"):
        assert [(count,)] == sql(f"SELECT count(*) FROM {table}")
        assert columns == [row[0] for row in sql(f"DESCRIBE {table}")]
    else:
        assert [(count,)] == sql("SELECT count(*) FROM fx_rates WHERE currency <> 'EUR'")
