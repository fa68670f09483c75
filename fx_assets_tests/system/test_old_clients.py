"""fx.duckdb in older DuckDB clients, without this package."""

import pickle
import re
import subprocess
import sys
from datetime import date

import pytest

from fx_assets.warehouse.sql import mark_for_publication
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.conftest import load_history
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged
from fx_assets_tests.official.conftest import invented, load_bank
from fx_assets_tests.system.processes import BIN
from fx_assets_tests.test_docs import blocks

pytestmark = pytest.mark.slow

# The first amount is an exact tie. Then come a minor unit, a legal rate and an extra currency.
LINES = """(VALUES (250.00, 'EUR', DATE '2023-11-22'), (-4082, 'ZAc', '2024-03-30'),
    (1, 'HRK', '2024-03-28'), (7.5, 'aed', '2024-03-28'), (2, NULL, '2024-03-28'),
    (3, 'GBP', '2030-01-01')) t(n, code, day)"""
CALLS = {
    "fx_convert": "fx_convert(n, code, 'GBP', day)",
    "fx_money": "fx_money(n, code, 'GBP', day), fx_money(n::DOUBLE, code, 'JPY', day)",
    "fx_quote": "fx_quote(code, 'GBP', day), fx_quote(code, 'GBP', day).as_of",
    "named": """fx_money(n, code, 'GBP', day, provider := 'NBP'),
        fx_convert(n, code, 'GBP', day, provider := 'ECB'),
        fx_quote(code, 'GBP', day, provider := 'NBP')""",
}
PROGRAM = """import duckdb, pickle, sys
path, *queries = sys.argv[1:]
attached = duckdb.connect()
attached.execute(f"ATTACH '{path}' AS other (READ_ONLY); SET search_path = 'main,other.main'")
found = [[con.execute(query).fetchall() for query in queries]
    for con in (duckdb.connect(path, read_only=True), attached)]
pickle.dump((duckdb.__version__[:3], found), sys.stdout.buffer)"""


@pytest.fixture
def full_home(server, home, monkeypatch):
    """A home in which every view has rows."""
    load_history(home, date(2024, 3, 28), date(2023, 11, 1))
    server.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED")
    load_extra()
    server.banks["NBP"] = invented("NBP", "2023-11-01", "2024-03-28")
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,GBP")
    load_bank("NBP", "2023-11-01", "2024-03-28")
    with Warehouse(home).writing() as con:
        con.execute("""INSERT INTO fx_forecasts VALUES ('2024-03-26', '2024-03-27', 'USD', 'GBP',
            0.004, -0.01, -0.006, 0.006, 0.01, 1, 0.78, 0.785, 0.795, 0.8)""")
        mark_for_publication(con)
    Warehouse(home).publish()
    return home


def unused_macros(sql):
    unused = dict(
        sql("""SELECT function_name, macro_definition FROM duckdb_functions()
        WHERE database_name = 'fx' AND NOT internal""")
    )
    assert unused.keys() >= CALLS.keys() - {"named"}
    callers = list(CALLS.values())
    while callers:
        callers += [unused.pop(name) for name in {*re.findall(r"\w+", callers.pop())} & {*unused}]
    return list(unused)


@pytest.mark.parametrize("version", ["1.1.3", "1.4.*"])
def test_an_older_duckdb_gives_the_same_for_every_table_view_and_macro(
    full_home, sql, tmp_path, version
):
    install = [BIN / "uv", "pip", "install", "-q", "-p", sys.executable, "--target", tmp_path]
    subprocess.run([*install, f"duckdb=={version}"], check=True)
    assert unused_macros(sql) == []
    kinds = dict(
        sql("""SELECT table_name, table_type FROM information_schema.tables
        WHERE table_catalog = 'fx' AND table_schema = 'main'""")
    )
    queries = {name: f"FROM {name} ORDER BY ALL DESC LIMIT 6000" for name in kinds}
    queries |= {name: f"SELECT {call} FROM {LINES} ORDER BY n" for name, call in CALLS.items()}
    expected = {name: sql(query) for name, query in queries.items()}
    assert [name for name, kind in kinds.items() if kind == "VIEW" and not expected[name]] == []

    def python(*arguments):
        return subprocess.check_output([sys.executable, "-c", *arguments], cwd=tmp_path)

    used, found = pickle.loads(python(PROGRAM, full_home / "fx.duckdb", *queries.values()))
    assert used == version[:3]
    # The versions add up a month in their own ways, which shows in the last digit of a mean.
    expected["fx_rates_monthly"] = [
        (*row[:2], *(pytest.approx(mean, rel=1e-14) for mean in row[2:4]), *row[4:])
        for row in expected["fx_rates_monthly"]
    ]
    for results in found:
        assert dict(zip(queries, results, strict=True)) == expected

    (tmp_path / "fx_data").symlink_to(full_home)
    recipes = [
        block for block in blocks("docs/tables.md") if re.search("in_usd|monthly\n", block[1])
    ]
    (_, long_lived, shown), (_, monthly, _) = recipes
    assert python(long_lived).decode() == shown
    assert b"1.08722" in python("import duckdb, sys; print(duckdb.sql(sys.argv[1]))", monthly)
