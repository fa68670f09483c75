"""A home that 0.3.0 made, with a bank, imported rates, closes on each, and a Postgres schema."""

import subprocess
import sys
from decimal import Decimal

import pytest

from fx_assets.warehouse.migrations import FORMAT_VERSION
from fx_assets_tests.delivery.conftest import assert_equal, pg, postgres  # noqa: F401
from fx_assets_tests.official.conftest import FIRST, LAST, invented
from fx_assets_tests.official.test_gate import spoil
from fx_assets_tests.system.processes import ROOT

# ruff: noqa: F811

pytestmark = pytest.mark.slow

FORMAT_3 = "65bc103"
TABLES = (
    *("rates", "rates_daily", "rates_monthly", "provider_rates", "provider_rates_daily"),
    *("closes", "close_history", "close_fixings", "revisions", "acceptances", "no_fixings"),
    *("quarantine", "answers"),
)
BUDGET = "month,base,quote,rate\n2024-03,EUR,USD,1.1\n2024-03,GBP,USD,1.25\n2024-03,USD,JPY,150\n"


@pytest.fixture
def released(server, pg, tmp_path, monkeypatch):
    archive = subprocess.check_output(["git", "archive", FORMAT_3, "fx_assets"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,USD")
    monkeypatch.setenv("FX_UNTIL", LAST)
    nbp = server.banks["NBP"] = invented("NBP")
    spoil(nbp, ["2024-04-10", "2024-04-11", "2024-04-12"], 1.065)
    spoil(nbp, ["2024-02-13", "2024-02-20"], 1.5, "USD")
    del nbp["2024-03-06"]

    def run(line, code=0):
        command = [sys.executable, "-c", "from fx_assets.cli.app import main; main()"]
        done = subprocess.run([*command, *line.split()], cwd=tmp_path, capture_output=True)
        assert done.returncode == code, done.stderr

    def import_rates(text):
        (tmp_path / "rates.csv").write_text(text)
        run("import-rates rates.csv --name BUDGET")

    run(f"sync --no-model --from {FIRST}", code=1)
    run("accept 2024-02-13 --provider NBP --reason Real")
    run("no-fixing 2024-03-06 --provider NBP --reason None")
    import_rates(BUDGET)
    run("close 2024-03 --base PLN --year-starts 3 --provider NBP")
    run("close 2024-03 --base GBP --year-starts 3 --provider BUDGET")
    # This row made every cross of the budget NULL.
    import_rates("month,base,quote,rate\n2024-04,EUR,GBP,0.85\n2024-03,EUR,USD,1.11\n")


def test_it_opens_whole_and_the_first_sync_names_the_doubtful_rates(
    released, server, sql, fx, assert_equal, tmp_path
):
    columns = {t: ", ".join(row[0] for row in sql(f"DESCRIBE fx_{t}")) for t in TABLES}
    columns["answers"] = "as_of, source, state, digest, provider"

    def contents():
        return {t: set(sql(f"SELECT {columns[t]} FROM fx_{t}")) for t in TABLES}

    before = contents()
    assert all(before.values())
    assert "= 18750 JPY" in fx("convert 100 GBP JPY --on 2024-03-05 --provider BUDGET").out
    (tmp_path / "in.csv").write_text("day,amount,currency\n2024-03-05,125,EUR\n")
    options = "--to GBP --provider BUDGET --rule month-average"
    said = fx(f"convert-file {tmp_path}/in.csv {tmp_path}/out.csv {options}")
    assert Decimal(said.out.split()[3]) == 110

    doubtful = "3 stored rates would now be held"
    said = fx(f"sync --no-model --from {LAST}").err
    assert doubtful in said and "EUR on 2024-04-10 to 2024-04-12" in said
    assert (sql("FROM fx_meta"), contents()) == ([(FORMAT_VERSION,)], before)
    assert doubtful not in fx(f"sync --no-model --from {LAST}").err
    assert sum(doubtful in message["message"] for message in server.messages) == 1
    assert_equal()
