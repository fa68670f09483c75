"""What reaches Postgres, and what is left alone there."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import duckdb
import psycopg
import pytest

from fx_assets.books import month_end
from fx_assets.delivery import transfer
from fx_assets.delivery.delivered import RECORDS
from fx_assets.errors import DeliveryError, FxError
from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_history
from fx_assets_tests.delivery.conftest import NAMES, deliver, load_days, problems
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged, scale

pytestmark = pytest.mark.slow

CURRENCIES = 31


def is_due():
    return bool(transfer.due(Home(Settings())))


def test_the_tables_have_exact_types_keys_and_comments(spring, pg, sql, assert_equal):
    assert_equal()
    for table in NAMES:
        columns = pg(f"""SELECT attname, format_type(atttypid, atttypmod),
            col_description(attrelid, attnum) FROM pg_attribute
            WHERE attrelid = 'fx.{table}'::regclass AND attnum > 0 ORDER BY attnum""")
        ours = [row[0] for row in sql(f"DESCRIBE {table}")]
        assert [c[0] for c in columns] == ([*ours, "record_id"] if table in RECORDS else ours)
        assert all(comment for *_, comment in columns)
        exact = {name: kind for name, kind, *_ in sql(f"DESCRIBE {table}") if "DECIMAL" in kind}
        assert {name: kind for name, kind, _ in columns if "numeric" in kind} == {
            name: kind.replace("DECIMAL", "numeric") for name, kind in exact.items()
        }
    assert pg("""SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE contype = 'p' AND conname LIKE 'fx%' ORDER BY 1""") == [
        ("fx_acceptances", "PRIMARY KEY (record_id)"),
        ("fx_calendar", "PRIMARY KEY (day)"),
        ("fx_closes", "PRIMARY KEY (month, base, currency, period)"),
        ("fx_entity_closes", "PRIMARY KEY (entity, month, base, currency, period)"),
        ("fx_extra_rates", "PRIMARY KEY (as_of, currency)"),
        ("fx_no_fixings", "PRIMARY KEY (record_id)"),
        ("fx_provider_rates", "PRIMARY KEY (provider, as_of, base, quote)"),
        ("fx_provider_rates_daily", "PRIMARY KEY (provider, day, base, quote)"),
        ("fx_rates", "PRIMARY KEY (as_of, currency)"),
        ("fx_rates_daily", "PRIMARY KEY (day, currency)"),
        ("fx_rates_monthly", "PRIMARY KEY (month, currency)"),
        ("fx_revisions", "PRIMARY KEY (record_id)"),
    ]


def test_a_new_day_a_revision_and_a_removal_send_only_their_rows(spring, home, pg, assert_equal):
    untouched = "SELECT xmin::text, ctid::text FROM fx.fx_rates WHERE as_of = '2024-03-25'"
    before = pg(untouched)
    assert (is_due(), deliver()) == (False, {})

    # This fixing carries over the four days of Easter.
    load_days(home, "2024-03-27", "2024-03-28")
    assert is_due()
    assert deliver() == {
        "fx_rates": (2 * CURRENCIES, 0, 0),
        "fx_rates_daily": (6 * CURRENCIES, 0, 0),
        "fx_rates_monthly": (0, CURRENCIES, 0),
        "fx_calendar": (2, 0, 0),
    }
    assert_equal()

    spring.edit("2024-02-02", GBP="0.853")
    load_days(home, "2024-02-02")
    changed = {"fx_rates": (0, 1, 0), "fx_rates_daily": (0, 3, 0), "fx_rates_monthly": (0, 1, 0)}
    changed["fx_revisions"] = (1, 0, 0)
    assert deliver() == changed
    assert_equal()

    spring.edit("2024-02-02", INR=None)
    load_days(home, "2024-02-02")
    decisions.accept(Home(Settings()), date(2024, 2, 2), "The ECB took it back")
    load_days(home, "2024-02-02")
    removed = {"fx_rates": (0, 0, 1), "fx_rates_daily": (0, 0, 3), "fx_acceptances": (1, 0, 0)}
    assert deliver() == changed | removed
    assert_equal()
    assert (pg(untouched), problems(), is_due()) == (before, {}, False)


def test_changes_without_a_new_rate_follow_too(spring, home, assert_equal, monkeypatch):
    load_days(home, "2024-03-28")
    deliver()
    decisions.record_no_fixing(Home(Settings()), date(2024, 3, 27), "An outage")
    assert is_due()
    assert deliver() == {
        "fx_rates_daily": (CURRENCIES, 0, 0),
        "fx_rates_monthly": (0, CURRENCIES, 0),
        "fx_no_fixings": (1, 0, 0),
        "fx_calendar": (0, 1, 0),
    }
    for reason in (None, "A revision"):
        request = month_end.Request(date(2024, 2, 1), "EUR", 2, bool(reason), reason)
        month_end.close(Home(Settings()), request)
        assert is_due()
        assert set(deliver()) == {"fx_closes"}
        assert_equal()
        spring.edit("2024-02-29", GBP="0.856")
        load_days(home, "2024-02-29")
        deliver()


def test_extra_currencies_are_delivered(spring, monkeypatch, assert_equal):
    spring.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD")
    load_extra()
    assert is_due()
    assert deliver()["fx_extra_rates"] == (36, 0, 0)
    scale(spring, "TWD", 1.001, "2024-03-26")
    load_extra(refetch=True)
    assert deliver()["fx_extra_rates"] == (0, 1, 0)
    assert_equal()


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_loads_and_edits_ends_with_equal_sides(spring, home, pg, assert_equal, seed):
    rng = random.Random(seed)
    for _ in range(5):
        day = rng.choice(sorted(day for day in spring.days if day > "2024"))
        spring.scale(day, rng.choice(["USD", "GBP"]), rng.uniform(0.999, 1.001))
        load_days(home, day)
        if rng.random() < 0.5:
            pg(f"DELETE FROM fx.{rng.choice(NAMES[:3])} WHERE currency = 'JPY'")
        deliver()
        assert_equal()


def test_each_kind_of_edit_is_found_by_the_check_and_undone_by_a_delivery(spring, pg, assert_equal):
    first = "as_of = '2024-02-01' AND currency = 'JPY'"
    edits = {
        f"UPDATE fx.fx_rates SET rate = rate * (1 + 3e-16) WHERE {first}": "1 different",
        f"UPDATE fx.fx_rates SET rate_per_eur = 'NaN', source = E'\"\\n,' WHERE {first}": (
            "1 different"
        ),
        f"UPDATE fx.fx_rates SET as_of = '0044-03-15 BC' WHERE {first}": "1 missing, 1 surplus",
        "INSERT INTO fx.fx_rates (as_of, currency) VALUES ('infinity', '')": "1 surplus",
        "TRUNCATE fx.fx_rates": "1,209 missing",
        "ALTER TABLE fx.fx_rates DROP rate": "lacks rate",
        "ALTER TABLE fx.fx_rates DROP source, ADD source text": "1,209 different",
        "ALTER TABLE fx.fx_rates DROP CONSTRAINT fx_rates_pkey": "lacks its primary key",
        "DROP TABLE fx.fx_rates": "is not there",
    }
    for edit, problem in edits.items():
        for is_checked in (False, True):
            pg(edit)
            if is_checked:
                assert (problems(), is_due()) == ({"fx_rates": problem}, True)
            deliver()
            assert_equal()
    assert problems() == {}
    pg("DELETE FROM fx.fx_rates_daily WHERE day = '2024-02-01'")
    assert deliver(warnings := []) == {"fx_rates_daily": (CURRENCIES, 0, 0)}
    assert ["has written to fx_rates_daily" in text for text in warnings] == [True]
    assert deliver() == {}


def test_another_schema_or_database_gets_everything(spring, pg, assert_equal, monkeypatch):
    monkeypatch.setenv("FX_PUBLISH_SCHEMA", "Money-2")
    assert (is_due(), set(problems())) == (True, {*NAMES, "fx_money"})
    deliver()
    assert_equal("Money-2")
    monkeypatch.setenv("FX_PUBLISH_URL", pg.url.replace(pg.database, "absent"))
    assert is_due()
    with pytest.raises(DeliveryError, match=r'database "\.\.\." does not exist'):
        deliver()


def test_users_views_grants_columns_and_foreign_keys_survive(spring, home, pg):
    pg(f"""CREATE ROLE {pg.database}; GRANT SELECT ON fx.fx_rates TO {pg.database};
        CREATE VIEW pound AS SELECT rate_per_eur::float FROM fx.fx_rates
            WHERE currency = 'GBP' AND as_of = '2024-02-02';
        ALTER TABLE fx.fx_rates ADD remark text; UPDATE fx.fx_rates SET remark = 'mine';
        CREATE TABLE fx.orders (as_of date, currency text,
            FOREIGN KEY (as_of, currency) REFERENCES fx.fx_rates ON DELETE CASCADE);
        INSERT INTO fx.orders VALUES ('2024-02-02', 'GBP')""")
    spring.edit("2024-02-02", GBP="0.853")
    load_days(home, "2024-02-02")
    deliver()
    assert pg(f"""SELECT *, has_table_privilege('{pg.database}', 'fx.fx_rates', 'SELECT'),
        (SELECT count(*) FROM fx.orders), (SELECT bool_and(remark IS NOT NULL) FROM fx.fx_rates)
        FROM pound""") == [(0.853, True, 1, True)]


def test_someone_elses_table_or_view_is_never_touched(spring, home, pg):
    load_days(home, "2024-03-27")
    for kind in ("TABLE", "VIEW"):
        pg(f"DROP TABLE IF EXISTS fx.fx_closes; CREATE {kind} fx.fx_closes AS SELECT 'mine'")
        with pytest.raises(DeliveryError, match=r"fx\.fx_closes exists.*FX_PUBLISH_SCHEMA"):
            deliver()
        assert pg("SELECT *, (SELECT max(as_of)::text FROM fx.fx_rates) FROM fx.fx_closes") == [
            ("mine", "2024-03-26")
        ]


def test_a_changed_type_is_named(spring, pg):
    pg("ALTER TABLE fx.fx_rates ALTER rate_per_eur TYPE real")
    with pytest.raises(DeliveryError, match=r"rate_per_eur no longer has the type numeric\(18,6\)"):
        deliver()


def test_a_role_needs_only_its_schema_whatever_the_databases_defaults(
    spring, pg, postgres, assert_equal, monkeypatch
):
    role = f"{pg.database}_loader"
    ((secret,),) = pg("SELECT rolpassword FROM pg_authid WHERE rolname = 'fx'")
    pg(f"""CREATE ROLE {role} LOGIN PASSWORD '{secret}'; CREATE SCHEMA own AUTHORIZATION {role};
        REVOKE TEMP ON DATABASE {pg.database} FROM PUBLIC;
        ALTER ROLE {role} SET DateStyle = German; ALTER ROLE {role} SET TimeZone = 'Asia/Tokyo';
        ALTER ROLE {role} SET extra_float_digits = -3""")
    monkeypatch.setenv("FX_PUBLISH_URL", postgres.url(pg.database, "postgresql+psycopg2", role))
    monkeypatch.setenv("FX_PUBLISH_SCHEMA", "own")
    deliver()
    assert_equal("own")
    assert problems() == {}


def test_neither_an_edit_of_the_published_file_nor_an_empty_home_is_delivered(
    spring, home, assert_equal, tmp_path, monkeypatch
):
    (home / "fx.duckdb").chmod(0o644)
    with duckdb.connect(home / "fx.duckdb") as con:
        con.execute("DELETE FROM fx_rates")
    assert deliver() == {}
    with monkeypatch.context() as other:
        other.setenv("FX_HOME", str(tmp_path / "empty"))
        with pytest.raises(FxError, match="no rates to deliver"):
            deliver()
    assert_equal()


def test_a_lock_that_is_never_freed_ends_the_delivery_and_readers_hold_up_none(
    spring, home, pg, monkeypatch
):
    monkeypatch.setenv("FX_TIMEOUT_SECONDS", "1")
    load_days(home, "2024-03-27")
    with psycopg.connect(pg.url) as other:
        other.execute("SELECT FROM fx.fx_rates")
        assert deliver()
        other.execute("LOCK fx.fx_rates")
        with pytest.raises(DeliveryError, match="lock timeout"):
            deliver()


def test_deliveries_at_once_from_one_home_and_from_two(home, pg, sql, tmp_path):
    homes = [Home(Settings(home=folder)) for folder in (home, tmp_path / "copy")]
    for each in homes:
        load_history(each.settings.home, date(1999, 12, 31))
    with ThreadPoolExecutor(4) as pool:
        sent = list(pool.map(lambda each: transfer.deliver(each, print), homes * 2))
    ((rows,),) = sql("SELECT count(*) FROM fx_rates")
    assert sorted(found["fx_rates"].missing for found in sent) == [0, 0, 0, rows]
    assert pg("SELECT count(*) FROM fx.fx_rates") == [(rows,)]
