"""A delivery never removes a close, a fixing or a series that its home has never had."""

import shutil
from datetime import date

import pytest

from fx_assets import providers
from fx_assets.books import month_end
from fx_assets.errors import DeliveryError
from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets_tests.cli.test_close import revise
from fx_assets_tests.delivery.conftest import NAMES, deliver, load_days
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged
from fx_assets_tests.official.conftest import invented, load_bank

pytestmark = pytest.mark.slow


def close(reason=None):
    request = month_end.Request(date(2024, 2, 1), "GBP", 2, bool(reason), reason)
    month_end.close(Home(Settings()), request)


@pytest.fixture
def everything(pg):
    return lambda: [set(pg(f"SELECT * FROM fx.{table}")) for table in NAMES]


@pytest.fixture
def move(tmp_path, monkeypatch):
    def to_a_new_home(first="2024-02-01", last="2024-03-26"):
        monkeypatch.setenv("FX_HOME", str(folder := tmp_path / f"{first} {last}"))
        load_days(folder, first, last)

    return to_a_new_home


def test_a_new_home_is_refused_told_of_once_and_let_through_on_request(
    spring, move, everything, fx, assert_equal
):
    close()
    deliver()
    before = everything()
    move("2024-03-26")
    for _ in range(2):
        said = fx(line := "sync --no-model --source ecb --from 2024-03-26 --to 2024-03-26", code=1)
    assert "the closes of 2024-02 in GBP; the fixings of 2024-02-01 to 2024-03-25" in said.err
    assert "sync --overwrite-postgres" in said.err
    assert everything() == before
    assert ["delivery failed" in title for title in spring.titles()] == [True]
    assert "removes the closes of 2024-02" in fx(f"{line} --overwrite-postgres").err
    assert_equal()


def test_a_home_with_all_days_is_refused_only_for_a_close(spring, move, everything, assert_equal):
    move("2024-01-31")
    deliver()
    assert_equal()
    close()
    deliver()
    before = everything()
    move("2024-01-30")
    close()
    with pytest.raises(DeliveryError, match="remove the closes of 2024-02 in GBP, which"):
        deliver()
    assert everything() == before


def test_a_reopened_month_is_delivered(spring, assert_equal):
    for reason in (None, "A revision", "Another"):
        close(reason)
        assert "fx_closes" in deliver()
        assert_equal()


@pytest.mark.parametrize(
    ("codes", "first", "lost"),
    [
        ("AED", DAYS[0], "every rate of TWD from fx_extra_rates"),
        ("AED,TWD", DAYS[2], f"the fixings of {DAYS[0]} to {DAYS[1]} from fx_extra_rates"),
    ],
)
def test_extra_rates_are_guarded_too(spring, move, everything, monkeypatch, codes, first, lost):
    spring.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD")
    load_extra(DAYS[0])
    deliver()
    before = everything()
    move()
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", codes)
    load_extra(first)
    with pytest.raises(DeliveryError, match=lost):
        deliver()
    assert everything() == before


def accept_a_rate(server, monkeypatch, _):
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR")
    server.banks["NBP"] = invented("NBP")
    server.banks["NBP"]["2024-03-12"]["EUR"] = "6.5"
    load_bank("NBP", last="2024-03-26")
    reason = 'A "real" rate,\r\n\\.\nchecked\0'
    day, bank = date(2024, 3, 12), providers.find("NBP")
    return lambda: decisions.accept_rate(Home(Settings()), day, "EUR", reason, bank)


def correct_from_a_file(_, __, home):
    return lambda: revise(home, "2024-03-12", GBP="0.85511")


def record_no_fixing(*_):
    return lambda: decisions.record_no_fixing(Home(Settings()), date(2024, 3, 27), "An outage")


@pytest.mark.parametrize(
    ("prepare", "table"),
    [
        (accept_a_rate, "fx_acceptances"),
        (correct_from_a_file, "fx_revisions"),
        (record_no_fixing, "fx_no_fixings"),
    ],
)
def test_an_older_backup_undoes_no_decision(
    spring, home, tmp_path, monkeypatch, everything, prepare, table
):
    decide = prepare(spring, monkeypatch, home)
    shutil.copytree(home, tmp_path / "backup")
    decide()
    assert deliver()[table] == (1, 0, 0)
    assert deliver() == {}
    before = everything()
    monkeypatch.setenv("FX_HOME", str(tmp_path / "backup"))
    with pytest.raises(DeliveryError, match=f"the records of 2024-03-.. from {table}"):
        deliver()
    assert everything() == before


def test_an_edit_of_a_record_is_undone(spring, home, pg, assert_equal):
    revise(home, "2024-03-12", GBP="0.85511")
    deliver()
    pg("UPDATE fx.fx_revisions SET new_source = 'me'")
    pg("INSERT INTO fx.fx_acceptances (as_of, record_id) VALUES ('2024-03-12', 'mine')")
    assert deliver() == {"fx_revisions": (0, 1, 0), "fx_acceptances": (0, 0, 1)}
    assert_equal()


def test_stray_rows_are_edits_and_are_undone(spring, pg, assert_equal):
    pg("""INSERT INTO fx.fx_rates (as_of, currency) VALUES
        ('2024-02-01', 'XXX'), ('2024-02-02', 'RUB'), ('2024-01-05', 'USD'),
        ('2024-02-03', 'GBP'), ('2024-02-03', 'JPY'),
        ('2099-01-05', 'EUR'), ('2099-01-05', 'CHF')""")
    assert deliver() == {"fx_rates": (0, 0, 7)}
    assert_equal()
