"""A provider is one record. This one is made up, and nothing else is changed for it."""

import json
from datetime import time
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.providers import PROVIDERS, ExtraProvider, Source
from fx_assets_tests.extra.conftest import DAYS, FIRST, LAST, pegged

DAY = "2024-03-13"
MADE_UP = ExtraProvider(
    name="MUB",
    title="the Made-up Bank",
    sources=(Source("frankfurter-mub"),),
    zone=ZoneInfo("Asia/Dubai"),
    due_at=time(18, 0),
    late_at=time(20, 0),
    word="gulf",
    currencies=("QAR", "OMR", "AED"),
    is_open=lambda day: day.weekday() < 4,
)


@pytest.fixture
def gulf(bank):
    rates = {"QAR": 3.64, "OMR": 0.385, "AED": 3.7}
    bank.others["MUB"] = {day: pegged(day, rates) for day in DAYS}
    PROVIDERS.append(MADE_UP)
    yield bank
    PROVIDERS.remove(MADE_UP)


def test_it_is_in_the_definitions(gulf):
    dg.Definitions.validate_loadable(definitions := build_definitions())
    graph = definitions.resolve_asset_graph()
    assert dg.AssetKey("fx_gulf_rates") in graph.get(dg.AssetKey("fx_rates_daily")).parent_keys
    assert dg.AssetCheckKey(dg.AssetKey("raw_gulf_rates"), "plausible") in graph.asset_check_keys
    assert definitions.resolve_sensor_def("gulf_sensor").job_name == "load_gulf_rates"


@pytest.mark.slow
def test_its_rates_load_are_gated_convert_and_show_in_status(gulf, load, fx, sql):
    gulf.others["MUB"][DAY]["QAR"] = "39.8"
    assert f"Gulf currencies: Held {DAY}" in load(FIRST, LAST, code=1).err
    counts = "SELECT currency, provider, count(*) FROM fx_extra_rates GROUP BY ALL ORDER BY ALL"
    assert sql(counts) == [
        ("AED", "BDI", 20),
        ("EGP", "BDI", 20),
        ("OMR", "MUB", 16),
        ("QAR", "MUB", 15),
        ("TWD", "BDI", 20),
    ]
    said = fx("convert 364 QAR USD").out
    assert "= 100.00 USD" in said and "from the Made-up Bank, MUB" in said
    assert "it is held" in fx(f"convert 1 QAR USD --on {DAY}", code=1).err
    assert "OMR, QAR, from the Made-up Bank (MUB)" in fx("status --check").out
    status = json.loads(fx("status --json").out)
    assert status["gulf"]["held_rates"] == [{"as_of": DAY, "currency": "QAR"}]
    assert "Gulf currencies: Held" in gulf.messages[-1]["message"]
