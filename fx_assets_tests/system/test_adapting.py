"""The changes on the manual's page about adapting, made to a copy of the package."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from fx_assets_tests.defs.team import manuals_module
from fx_assets_tests.stand_in import ecb_history
from fx_assets_tests.stand_in_banks import HOMES
from fx_assets_tests.system.processes import ROOT

pytestmark = pytest.mark.slow

CHANGE = re.compile(r"^`(fx_assets/[\w/.]+)`:\n\n```diff\n(.*?)```", re.DOTALL | re.MULTILINE)
MATERIALIZE = """from fx_assets.definitions import build_definitions
import dagster as dg
job = build_definitions().resolve_implicit_global_asset_job_def()
result = job.execute_in_process(asset_selection=[dg.AssetKey("sterling_high")])
print(result.asset_materializations_for_node("sterling_high")[0].metadata["usd"].value)"""


@pytest.fixture
def adapt(tmp_path):
    """Makes the changes to the files that are named, and returns a way to run the copy."""
    shutil.copytree(ROOT / "fx_assets", tmp_path / "fx_assets")
    changes = CHANGE.findall((ROOT / "docs/adapting.md").read_text())

    def run(line, code=0, program="from fx_assets.cli.app import main; main()"):
        command = [sys.executable, "-c", program, *line.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout

    def change(*names):
        for name in names:
            ((path, diff),) = (each for each in changes if each[0].endswith(name))
            lines, source = diff.splitlines(keepends=True), (tmp_path / path).read_text()
            old = "".join(line[1:] for line in lines if not line.startswith("+"))
            assert source.count(old) == 1
            (tmp_path / path).write_text(source.replace(old, "".join(line[1:] for line in lines)))
        return run

    return change


def test_a_rule_a_check_and_an_asset(adapt, server, sql, stored_days, monkeypatch, tmp_path):
    run = adapt("schemas.py")
    (tmp_path / "our_fx.py").write_text(manuals_module())
    monkeypatch.setenv("FX_DEFINITIONS", "our_fx")
    monkeypatch.setenv("FX_UNTIL", "2024-03-07")
    server.edit("2024-03-05", DKK="7.7001")
    server.edit("2024-03-07", INR=None)
    run("sync --no-model --source ecb --from 2024-03-04", code=1)
    assert stored_days() == ["2024-03-04", "2024-03-06"]
    assert sql("SELECT as_of::VARCHAR, rule FROM fx_quarantine ORDER BY 1") == [
        ("2024-03-05", "krone_off_peg"),
        ("2024-03-07", "validated_rates:has_rupee"),
    ]
    mean = "SELECT avg(usd_per_unit) FROM fx_rates WHERE currency = 'GBP'"
    assert float(run("", program=MATERIALIZE)) == pytest.approx(sql(mean)[0][0])


def test_a_provider_and_a_feature(adapt, server, monkeypatch):
    run = adapt("providers.py", "features.py")
    monkeypatch.setitem(HOMES, "SBP", "PKR")
    july = [day for day in ecb_history() if day.startswith("2013-07")]
    server.banks["SBP"] = {day: {"USD": f"99.{day[-2:]}"} for day in july}
    monkeypatch.setenv("FX_OFFICIAL_RATES", "SBP:USD")
    monkeypatch.setenv("FX_SOURCE", "bundled")
    monkeypatch.setenv("FX_UNTIL", "2013-07-31")
    run("sync --from 2008-01-02")
    assert "= 9931.00 PKR" in run("convert 100 USD PKR --provider SBP")
    assert json.loads(run("status --json"))["sbp"]["newest_fixing"] == "2013-07-31"
    assert "of version 2 was" in run("model train")
