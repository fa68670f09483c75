"""The history merged into DuckDB by dlt: from rows, which is its default, or from a frame."""

import os
import sys

import dlt
import pandas as pd


@dlt.resource(write_disposition="merge", primary_key=("date", "currency"))
def fx_rates():
    wide = pd.read_csv(os.environ["HISTORY_URL"])
    rates = wide.melt("Date", var_name="currency", value_name="rate").dropna()
    yield rates if sys.argv[1] == "arrow" else rates.to_dict("records")


dlt.pipeline("fx", pipelines_dir="pipelines", destination="duckdb", dataset_name="ecb").run(
    fx_rates
)
