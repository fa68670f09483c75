"""The manual's conversion in Postgres."""

import random
from datetime import date
from decimal import Decimal

import pytest

from fx_assets_tests.conftest import load_history
from fx_assets_tests.delivery.conftest import deliver
from fx_assets_tests.test_docs import blocks

pytestmark = pytest.mark.slow


def test_the_join_prints_what_is_shown_and_equals_fx_money(home, pg, sql):
    load_history(home, date(2024, 12, 31), date(2024, 1, 2))
    deliver()
    ((_, recipe, shown),) = (block for block in blocks("docs/postgres.md") if block[0] == "sql")
    setup, query = recipe.split("\n\n")
    pg(setup)
    assert "".join(f"{number}, {usd or 'NULL'}\n" for number, usd in pg(query)) == shown

    rng, orders = random.Random(15), []
    rates = sql("SELECT day, currency, rate_per_eur FROM fx_rates_daily WHERE day < '2025-01-01'")
    for number, (day, code, per_euro) in enumerate(rng.choices(sorted(rates), k=3000)):
        # An odd multiple of 50 euros is often an exact tie in cents of a dollar.
        tie = per_euro * 50 * rng.randrange(1, 999, 2)
        any_size = Decimal(rng.randrange(10 ** rng.randint(1, 15))) / 100
        amount = rng.choice([tie, any_size]) * rng.choice([1, -1])
        orders.append(f"({number}, {amount}, '{code}', DATE '{day}')")
    pg(f"TRUNCATE orders; INSERT INTO orders VALUES {', '.join(orders)}")
    assert pg(query) == sql(
        f"""SELECT id, fx_money(amount, code, 'USD', day)
        FROM (VALUES {", ".join(orders)}) t(id, amount, code, day) ORDER BY id"""
    )
