import subprocess
import sys
from dataclasses import replace
from datetime import date

import pytest
from pydantic import TypeAdapter

from fx_assets.model.policy import Situation, retraining_due

CALM = Situation(date(2020, 3, 20), 5000, True, date(2019, 10, 1), fixings_since_attempt=120)
ALARM = {"alarm_day": date(2020, 3, 17), "alarm_signal": "bands too narrow"}


@pytest.mark.parametrize(
    ("changes", "trigger", "words"),
    [
        ({}, None, "130 fixings away"),
        ({"fixings": 1119, "has_champion": False}, None, "1,120 fixings of history"),
        ({"fixings": 1120, "has_champion": False, "last_attempt": None}, "first", "no production"),
        ({"has_champion": False, "fixings_since_attempt": 0}, None, "60 fixings away"),
        ({"fixings_since_attempt": 249}, None, "one fixing away"),
        ({"fixings_since_attempt": 250}, "age", "250 fixings ago"),
        ({"last_attempt": None}, "age", "No attempt"),
        (ALARM | {"fixings_since_attempt": 59}, None, "alarmed on 2020-03-17"),
        (ALARM | {"fixings_since_attempt": 60}, "drift", "bands too narrow"),
        (ALARM | {"fixings_since_attempt": 900}, "drift", "bands too narrow"),
        ({"lasting_signal": "inputs shifted"}, "drift", "still lasts"),
        ({"lasting_signal": "inputs shifted", "fixings_since_attempt": 0}, None, "still lasts"),
    ],
)
def test_decision(changes, trigger, words):
    stored = TypeAdapter(Situation)
    decision = retraining_due(stored.validate_json(stored.dump_json(replace(CALM, **changes))))
    assert decision.trigger == trigger
    assert words in decision.reason


def test_the_sensor_imports_nothing_heavy():
    script = """
import sys, fx_assets.model.policy
assert "numpy" not in sys.modules
import fx_assets.model.drift
assert not {"sklearn", "scipy", "skops", "matplotlib", "mlflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
