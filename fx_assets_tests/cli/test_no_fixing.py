"""An open day on which the ECB publishes nothing."""

import json

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import green_days
from fx_assets_tests.stand_in import ecb_history

SKIPPED = "1999-01-06"


@pytest.fixture(autouse=True)
def skipped(server, clock):
    clock("1999-01-08 18:00")
    del server.days[SKIPPED]


@pytest.mark.slow
def test_it_counts_as_closed_until_a_fixing_arrives(server, fx, load, sql, home):
    assert f"fx-assets no-fixing {SKIPPED}" in fx("sync --no-model", code=3).err
    fx("status --check", code=1)
    assert "The bundled history has a fixing" in fx(f"no-fixing {SKIPPED} --reason strike").err
    for command in ("sync --no-model", "check", "status --check"):
        fx(command)
    load("1999-01-04", "1999-01-08")
    assert json.loads(fx(f"convert 1 EUR USD --on {SKIPPED} --json").out)["as_of"] == "1999-01-05"
    assert sql("SELECT reason FROM fx_no_fixings") == [("strike",)]
    with open_instance(home) as instance:
        assert len(green_days(instance)) == 5
    assert server.titles() == ["fixing late, rates loaded"]
    server.reset()
    fx("sync --no-model")
    assert json.loads(fx(f"convert 1 EUR USD --on {SKIPPED} --json").out)["as_of"] == SKIPPED


@pytest.mark.slow
def test_a_held_day_is_refused_until_the_ecbs_own_file_lacks_it(
    server, fx, load, stored_days, monkeypatch
):
    server.days[SKIPPED] = ecb_history()["1999-01-05"]
    assert "stale_copy" in fx("sync --no-model", code=1).err
    config = {"ops": {"no_fixing": {"config": {"day": SKIPPED, "reason": "strike"}}}}
    job = build_definitions().resolve_job_def("record_no_fixing")
    with pytest.raises(dg.Failure, match=r"(?s)is held.*accept_held_day.*source: ecb"):
        job.execute_in_process(config)
    assert stored_days("fx_quarantine") == [SKIPPED]

    del server.days[SKIPPED]
    assert "no longer held" in load(SKIPPED, SKIPPED, "--source", "ecb", code=3).err
    with monkeypatch.context() as patch:
        patch.setenv("FX_UNTIL", "1999-01-05")
        assert "after FX_UNTIL" in fx(f"no-fixing {SKIPPED} --reason x", code=1).err
    job.execute_in_process(config)
    assert (stored_days("fx_quarantine"), stored_days("fx_no_fixings")) == ([], [SKIPPED])
    for day, cause in [
        ("01-05", "has a fixing"),
        ("01-06", "closed already"),
        ("01-11", "not due"),
    ]:
        assert cause in fx(f"no-fixing 1999-{day} --reason x", code=1).err
