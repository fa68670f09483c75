"""Holds follow the data, and only loads and releases change them."""

import pytest

from fx_assets_tests.stand_in import ecb_history

DAY, NEXT = "2024-03-13", "2024-03-14"
JPY = f"SELECT rate_per_eur::DOUBLE FROM fx_rates WHERE as_of = '{DAY}' AND currency = 'JPY'"


@pytest.mark.slow
def test_a_held_answer_of_the_ecb_outlives_a_plain_sync(server, load, fx, stored_days, clock):
    clock("1999-01-06 18:00")
    server.days = {day: ecb_history()[day] for day in ("1999-01-04", "1999-01-05", "1999-01-06")}
    fx("sync --no-model")
    server.scale("1999-01-05", "JPY", 100)
    load("1999-01-05", "1999-01-05", "--source", "ecb", code=1)
    server.scale("1999-01-05", "JPY", 1)
    assert "Held 1999-01-05" in fx("sync --no-model", code=1).err
    assert "Held 1999-01-05" in load("1999-01-05", "1999-01-05", code=1).err
    assert stored_days("fx_quarantine") == ["1999-01-05"]
    assert server.titles() == ["rates loaded", "day held"]
    fx("sync --no-model --source ecb")
    assert stored_days("fx_quarantine") == []


@pytest.mark.slow
def test_an_outranked_refetch_says_what_outranks_it(server, load, sql):
    load(DAY, DAY, "--source", "ecb")
    assert "outranks" not in load(DAY, DAY).err
    server.edit(DAY, JPY="161.9")
    assert (
        f"The answer of frankfurter for {DAY} differs from the stored rates. They stay, because "
        "their source, ecb, outranks it."
    ) in load(DAY, DAY).err
    assert sql(JPY) == [(float(ecb_history()[DAY]["JPY"]),)]


@pytest.mark.slow
def test_accepting_a_wrong_day_names_the_conflict_and_holds_follow_its_correction(
    server, load, fx, sql, stored_days
):
    server.scale(DAY, "JPY", 100)
    load("2024-03-12", NEXT, code=1)
    said = fx(f"accept {DAY} --reason mistake").err
    assert f"{DAY} conflicts with the stored rates of {NEXT}" in said
    assert f"{NEXT} JPY = {ecb_history()[NEXT]['JPY']}: has doubled or halved" in said
    fx("check")
    assert (stored_days(), stored_days("fx_quarantine")) == (["2024-03-12", DAY, NEXT], [])
    server.reset()
    load(DAY, DAY)
    assert sql(JPY) == [(float(ecb_history()[DAY]["JPY"]),)]
    fx("check")


@pytest.mark.slow
def test_a_day_that_was_held_for_its_neighbour_loads_when_that_is_corrected(
    server, load, fx, stored_days
):
    server.scale(DAY, "JPY", 100)
    server.scale(NEXT, "JPY", 1.001)
    load(DAY, DAY, code=1)
    fx(f"accept {DAY} --reason mistake")
    load(NEXT, NEXT, code=1)
    server.scale(DAY, "JPY", 1)
    load(DAY, DAY, "--source", "ecb")
    assert (stored_days(), stored_days("fx_quarantine")) == ([DAY, NEXT], [])


@pytest.mark.slow
def test_running_the_checks_changes_nothing(server, load, fx, home, monkeypatch):
    server.scale(DAY, "JPY", 100)
    load("2024-03-12", NEXT, code=1)
    monkeypatch.setenv("FX_REQUIRED_CURRENCIES", "TWD")
    server.messages.clear()
    (home / "fx.duckdb").unlink()
    warehouse = (home / "warehouse" / "warehouse.duckdb").read_bytes()
    assert "lacks TWD" in fx("check", code=1).out
    assert (home / "warehouse" / "warehouse.duckdb").read_bytes() == warehouse
    assert ((home / "fx.duckdb").exists(), server.messages) == (False, [])
    monkeypatch.delenv("FX_REQUIRED_CURRENCIES")
    load("2024-03-12", "2024-03-12")
    assert server.titles() == ["storage repaired"]
