"""Three daily assets and a blocking check on stock Dagster, as one ranged run."""

import os

import dagster as dg
import duckdb
import pandas as pd

daily = {
    "partitions_def": dg.DailyPartitionsDefinition("1999-01-04", end_offset=1),
    "backfill_policy": dg.BackfillPolicy.single_run(),
}


@dg.asset(**daily)
def raw_rates(context: dg.AssetExecutionContext) -> None:
    first, last = context.partition_key_range
    wide = pd.read_csv(os.environ["HISTORY_URL"]).set_index("Date").sort_index()
    wide[first:last].stack().dropna().rename("rate").reset_index().to_parquet("raw.parquet")


@dg.asset_check(asset=raw_rates, blocking=True)
def positive() -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=bool((pd.read_parquet("raw.parquet")["rate"] > 0).all()))


@dg.asset(**daily, deps=[raw_rates])
def validated_rates() -> None:
    pd.read_parquet("raw.parquet").drop_duplicates().to_parquet("validated.parquet")


@dg.asset(**daily, deps=[validated_rates])
def fx_rates() -> None:
    duckdb.connect("fx.duckdb").execute(
        """CREATE TABLE IF NOT EXISTS fx_rates AS FROM 'validated.parquet' LIMIT 0;
        DELETE FROM fx_rates WHERE Date IN (SELECT Date FROM 'validated.parquet');
        INSERT INTO fx_rates FROM 'validated.parquet'"""
    )


defs = dg.Definitions(assets=[raw_rates, validated_rates, fx_rates], asset_checks=[positive])
