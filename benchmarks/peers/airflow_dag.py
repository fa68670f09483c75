"""One day through five Airflow tasks: fetch, validate, transform, load and report.

The DAG fx_forecasts has a sixth, which loads the champion from MLflow and stores its bands.
"""

import os
from datetime import datetime

from airflow.sdk import DAG, task


def one_day(with_model):
    @task
    def fetch(ds=None):
        import requests

        query = {"providers": "ECB", "base": "EUR", "from": ds, "to": ds}
        return requests.get(os.environ["FX_FRANKFURTER_URL"] + "/v2/rates", query).json()

    @task
    def validate(rows):
        import pandas as pd
        import pandera.pandas as pa

        pa.DataFrameSchema({"rate": pa.Column(float, pa.Check.gt(0))}).validate(pd.DataFrame(rows))
        return rows

    @task
    def transform(rows):
        usd = next(row["rate"] for row in rows if row["quote"] == "USD")
        return [(row["date"], row["quote"], row["rate"] / usd) for row in rows]

    @task
    def load(rows):
        import duckdb

        with duckdb.connect("fx.duckdb") as con:
            con.execute(
                "CREATE TABLE IF NOT EXISTS fx (d DATE, c TEXT, r DOUBLE, PRIMARY KEY (d, c))"
            )
            con.executemany("INSERT OR REPLACE INTO fx VALUES (?, ?, ?)", rows)
        return len(rows)

    @task
    def report(count):
        print(f"Loaded {count} rates")

    @task
    def forecast(count):
        import duckdb
        import mlflow

        model = mlflow.pyfunc.load_model("models:/fx_risk_usd@production")
        with duckdb.connect("fx.duckdb") as con:
            rates = con.execute("SELECT d AS as_of, c AS currency, r AS rate FROM fx").df()
            con.register("bands", model.predict(rates))
            con.execute("CREATE TABLE IF NOT EXISTS forecasts AS FROM bands LIMIT 0")
            con.execute("INSERT INTO forecasts FROM bands")
        return count

    loaded = load(transform(validate(fetch())))
    report(forecast(loaded) if with_model else loaded)


for name, with_model in (("fx_rates", False), ("fx_forecasts", True)):
    with DAG(name, start_date=datetime(1999, 1, 4), schedule="@daily"):
        one_day(with_model)
