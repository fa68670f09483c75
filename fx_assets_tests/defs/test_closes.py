"""Month end in the UI."""

from datetime import date

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets_tests.cli.test_close import revise
from fx_assets_tests.conftest import load_history

CLOSES = dg.AssetKey("fx_closes")


@pytest.fixture
def close(home, instance):
    load_history(home, date(2024, 3, 1), date(2024, 1, 2))
    job = build_definitions().resolve_job_def("close_month")

    def run(**config):
        return job.execute_in_process({"ops": {"close": {"config": config}}}, instance)

    return run


def test_a_close_is_a_materialization_with_its_rates(close, instance, home, fx):
    result = close(month="2024-01", base="gbp", out="january.xlsx")
    tags = instance.get_run_by_id(result.run_id).tags
    assert (tags["fx/month"], tags["fx/base"]) == ("2024-01", "GBP")
    assert f"Wrote {home / 'january.xlsx'}." in result.output_for_node("close")
    assert (home / "january.xlsx").is_file()
    fx("close 2024-02 --base EUR")
    close(month="2024-01", base="GBP")
    records = instance.fetch_materializations(CLOSES, 9, ascending=True).records
    _, february = shown = [record.asset_materialization.metadata for record in records]
    assert [(m["month"].value, m["base"].value) for m in shown] == [
        ("2024-01", "GBP"),
        ("2024-02", "EUR"),
    ]
    closing = {row.data["per EUR"]: row.data["closing"] for row in february["rates"].records}
    assert closing["USD"] == "1.0826"
    assert february["rates in the base"].records[-2].data["closing"] == f"{1 / 1.0826:.8g}"
    assert shown[0]["workbook"].value == str(home / "january.xlsx")
    assert not build_definitions().resolve_asset_graph().get(CLOSES).is_executable
    with pytest.raises(dg.Failure, match="in the UI is the field reason"):
        close(month="2024-01", base="GBP", reopen=True)


def test_a_revision_shows_its_figures_for_each_close_that_it_touches(close, home, instance, tick):
    close(month="2024-01", base="EUR"), close(month="2024-02", base="EUR")
    revise(home, "2024-01-31", USD="1.0847")
    tick("health_sensor")
    key = dg.AssetCheckKey(CLOSES, "closed_months")
    result = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert (result.passed, result.description.count("--reopen")) == (False, 1)
    rows = [record.data for record in result.metadata["changed rates"].records]
    assert [row["period"] for row in rows if row["close"] == "2024-02 in EUR"] == [
        "quarter",
        "year",
    ]
    assert rows[2] == {
        "close": "2024-01 in EUR",
        "currency": "USD",
        "period": "closing",
        "closed rate": "1.0837",
        "present rate": "1.0847",
        "change": "+0.0923%",
    }
