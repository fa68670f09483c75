"""What users do in Dagster's UI, in Chromium. Screenshots go to screenshots/."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from fx_assets.warehouse.store import Warehouse
from fx_assets_tests import exact
from fx_assets_tests.extra.conftest import DAYS, LAST, pegged, scale
from fx_assets_tests.official.conftest import invented
from fx_assets_tests.official.test_gate import spoil
from fx_assets_tests.stand_in import answer, later_days
from fx_assets_tests.system.processes import ROOT, run, serving, wait_for

pytestmark = pytest.mark.ui

GROUPS = ("rates", "books", "model", "extra_currencies", "official_rates")
GRAPH = "/asset-groups?expanded=" + ",".join(f"global@global:{group}" for group in GROUPS)
LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.fail("This test needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        yield page
        shoot(page, "last")


def shoot(page, name):
    page.wait_for_timeout(1000)
    page.screenshot(path=ROOT / "screenshots" / f"{name}.png")


def launch(page, ui, partitions, button):
    page.goto(f"{ui.url}/locations/fx_assets.definitions/jobs/load_rates")
    page.get_by_role("button", name=re.compile("Materialize all")).click()
    page.get_by_role("button", name="Show all partitions").click()
    field = page.get_by_role("dialog").get_by_role("textbox").first
    field.fill(partitions)
    field.press("Tab")
    shoot(page, button.lower().replace(" ", "-"))
    page.get_by_role("dialog").get_by_role("button", name=re.compile(button)).click()


def test_a_newcomers_tour(page, server, tmp_path, monkeypatch, stored_days):
    monkeypatch.setenv("FX_SOURCE", "auto")
    run("sync --offline", FX_UNTIL="2004-01-02")
    monkeypatch.setenv("FX_UNTIL", "2020-03-20")
    run("sync --offline --no-model")
    monkeypatch.setenv("FX_SOURCE", "frankfurter")
    server.edit("2020-03-26", INR="-82.5")
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 2)

        page.goto(ui.url + GRAPH)
        for asset in ("raw_rates", "fx_rates_monthly", "drift_report"):
            expect(page.get_by_text(asset, exact=True).first).to_be_visible()
        shoot(page, "graph")

        page.goto(f"{ui.url}/runs/{ui.runs('retrain')[1]['id']}")
        expect(page.get_by_text("drift_sensor").first).to_be_visible()
        shoot(page, "retraining-run")
        pictures = {
            "production_model": "holdout",
            "fx_forecasts": "bands",
            "drift_report": "signals",
        }
        for asset, picture in pictures.items():
            page.goto(f"{ui.url}/assets/{asset}?view=events")
            page.get_by_role("row").filter(has_text=re.compile(f"^{picture}")).get_by_text(
                "Show Markdown"
            ).click()
            image = page.get_by_role("dialog").locator("img")
            expect(image).to_be_visible()
            assert image.evaluate("image => image.naturalWidth") > 500
            shoot(page, picture)

        launch(page, ui, "2020-03-23", "Launch 1 run")
        wait_for(lambda: "2020-03-23" in stored_days())
        launch(page, ui, "[2020-03-24...2020-03-31]", "Launch backfill")
        wait_for(lambda: ui.partitions() == (7757, 1, 0))
        assert [r["status"] for r in ui.runs("load_rates")[2:]].count("FAILURE") == 1
        assert sum("dagster/backfill" in r["tags"] for r in ui.runs()) == 1
        assert stored_days()[-5:] == [f"2020-03-{day}" for day in (24, 25, 27, 30, 31)]
        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2020-03-25")
        expect(page.get_by_text("Failed (1)")).to_be_visible()
        shoot(page, "partitions")

        ui.wait_until_idle("catch_up_sensor")
        page.goto(f"{ui.url}/assets/raw_rates?view=checks&checkDetail=schema")
        expect(page.get_by_text("2020-03-26 INR = -82.5").first).to_be_visible()
        expect(page.get_by_role("cell", name="-82.5", exact=True)).to_be_visible()
        shoot(page, "failed-check")
        page.goto(f"{ui.url}/assets/fx_rates?view=checks&checkDetail=complete")
        expect(page.get_by_text("Held 2020-03-26.").first).to_be_visible()
        expect(page.get_by_text("Not evaluated")).to_have_count(0)
        shoot(page, "incomplete")


def open_asset(page, ui, asset):
    """From the page that opens first, through the catalog to an asset's own first page."""
    page.goto(ui.url)
    page.get_by_role("link", name="Catalog").click()
    page.get_by_role("link", name=re.compile(f"^{asset}\\b")).first.click()
    expect(page.get_by_role("tab", name="Checks")).to_be_visible()


def open_check(page, name):
    page.get_by_role("tab", name="Checks").click()
    page.get_by_text(name, exact=True).first.click()


def test_a_fresh_home_with_a_healthy_source(page, server, tmp_path, monkeypatch):
    monkeypatch.setenv("FX_SOURCE", "auto")
    monkeypatch.setenv("FX_UNTIL", "2026-12-05")
    server.days |= later_days("2026-12-04")
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"])
        page.goto(ui.url)
        for job in ("load_rates", "retrain"):
            expect(page.get_by_role("link", name=job)).to_be_visible()
        shoot(page, "healthy-home")
        open_asset(page, ui, "fx_rates")
        expect(page.get_by_text("DECIMAL(18,6)")).to_be_visible()
        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2026-12-05")
        expect(page.get_by_text("Saturday 2026-12-05 is closed")).to_be_visible()

        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2026-12-04")
        expect(page.get_by_text("The fixing of Friday 2026-12-04, from ecb.")).to_be_visible()
        for code in ("EUR", "GBP", "JPY"):
            expect(page.get_by_role("cell", name=code, exact=True)).to_be_attached()
        shoot(page, "healthy-day")

        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2008-10-24")
        expect(page.get_by_text("loaded 1999-01-04 to 2026-11-23").first).to_be_visible()
        shoot(page, "healthy-old-day")

        # The bundled days, the new ones, and those that the ECB's answer has confirmed.
        assert len(ui.runs("load_rates")) == 3
        page.goto(f"{ui.url}/runs/{ui.runs('load_rates')[1]['id']}")
        page.get_by_role("button", name=re.compile("Re-execute all")).click()
        wait_for(lambda: [r["status"] for r in ui.runs("load_rates")] == ["SUCCESS"] * 4)

        server.scale("2026-12-02", "JPY", 100)
        run("sync --no-model --from 2026-12-02 --to 2026-12-02", code=1)
        page.goto(f"{ui.url}/runs/{ui.runs('load_rates')[4]['id']}")
        expect(page.get_by_text("Jobs > accept_held_day > Launchpad").last).to_be_in_viewport()
        expect(page.get_by_text("Stack Trace")).to_have_count(0)
        shoot(page, "held-run")

        # The clicks that this advice names.
        page.goto(f"{ui.url}/locations/fx_assets.definitions/jobs/accept_held_day")
        expect(page.get_by_role("tab", name="Launchpad")).to_be_visible()
        page.goto(f"{ui.url}/locations/fx_assets.definitions/jobs/load_rates")
        page.get_by_role("button", name="arrow_drop_down").last.click()
        page.get_by_role("menuitem", name="Open launchpad").click()
        expect(page.get_by_role("dialog").get_by_text("raw_rates").first).to_be_visible()
        shoot(page, "launchpad")


def test_a_fresh_home_with_a_dead_source(page, server, tmp_path, monkeypatch):
    monkeypatch.setenv("FX_SOURCE", "auto")
    server.lasting_fault = answer(status=503)
    with serving(tmp_path / "log") as ui:
        page.goto(f"{ui.url}/locations/fx_assets.definitions/jobs/load_rates/runs")
        for status in ("Success", "Failure"):
            expect(page.get_by_text(status, exact=True).first).to_be_visible()
        page.goto(ui.url)
        expect(page.get_by_role("link", name="load_rates")).to_be_visible()
        shoot(page, "dead-home")
        ui.wait_until_idle("health_sensor")
        open_asset(page, ui, "fx_rates")
        expect(page.get_by_text("Failed in")).to_be_attached()
        expect(page.get_by_text(re.compile("Fresh\\.|last error"))).to_have_count(0)
        shoot(page, "dead-overview")
        open_check(page, "complete")
        expect(page.get_by_text("The check fresh reports what is overdue").first).to_be_visible()
        shoot(page, "dead-complete")
        open_check(page, "fresh")
        for words in ("The rates are stale", "answered HTTP 503", "The next try is at"):
            expect(page.get_by_text(words).first).to_be_visible()
        expect(page.get_by_text("Not evaluated")).to_have_count(0)
        shoot(page, "dead-fresh")
        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2026-11-23")
        expect(page.get_by_text("The fixing of Monday 2026-11-23").first).to_be_visible()
        expect(page.get_by_text("stale")).to_have_count(0)
        shoot(page, "dead-good-day")
        page.goto(f"{ui.url}/locations/fx_assets.definitions/sensors/catch_up_sensor")
        page.get_by_role("cell").get_by_role("button", name="0 runs requested").first.click()
        expect(page.get_by_text("The next try is at").first).to_be_visible()
        shoot(page, "dead-sensor")


def launch_job(page, ui, job, config, runs=1):
    page.goto(f"{ui.url}/locations/fx_assets.definitions/jobs/{job}/playground")
    editor = page.locator(".CodeMirror").first
    editor.evaluate("(box, text) => box.CodeMirror.setValue(text)", json.dumps({"ops": config}))
    shoot(page, f"{job}-launchpad")
    page.get_by_role("button", name="Launch Run").click()
    wait_for(lambda: [r["status"] for r in ui.runs(job)] == ["SUCCESS"] * runs)


def test_extra_currencies_and_a_close_under_the_daemon(page, server, tmp_path, monkeypatch, sql):
    server.extra = {day: pegged(day) for day in DAYS}
    scale(server, "EGP", 10, LAST)
    monkeypatch.setenv("FX_SOURCE", "auto")
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,EGP")
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("load_extra_rates")] == ["SUCCESS"])
        assert sql(f"SELECT fx_money(367.25, 'AED', 'USD', '{LAST}')") == [(100,)]
        page.goto(f"{ui.url}/assets/fx_extra_rates")
        expect(page.get_by_role("cell", name="AED", exact=True)).to_be_attached()
        shoot(page, "extra-rates")
        page.goto(f"{ui.url}/assets/raw_extra_rates?view=checks&checkDetail=plausible")
        expect(page.get_by_text(f"accept {LAST} --currency EGP").first).to_be_visible()
        shoot(page, "extra-held")
        wait_for(lambda: "Extra currencies: Held" in str(server.messages))

        held = {"day": LAST, "currency": "EGP", "reason": "A new unit"}
        launch_job(page, ui, "accept_held_rate", {"accept_rate": {"config": held}})
        wait_for(lambda: [r["status"] for r in ui.runs("load_extra_rates")] == ["SUCCESS"] * 2)
        assert sql("FROM fx_quarantine") == []
        close = {"month": "2024-03", "year_starts": 3}
        launch_job(page, ui, "close_month", {"close": {"config": close}})
        expect(page.get_by_text("Closed 2024-03 in USD").first).to_be_visible()
        shoot(page, "close-run")
        assert ("BDI",) in sql("SELECT provider FROM fx_closes WHERE currency = 'AED'")

        page.goto(f"{ui.url}/assets/raw_extra_rates?view=checks&checkDetail=plausible")
        expect(page.get_by_text("No rule is broken").first).to_be_visible(timeout=90_000)


def test_a_banks_outage_and_its_withheld_rate_show_and_its_holiday_is_quiet(
    page, server, tmp_path, monkeypatch, home, sql
):
    monkeypatch.setenv("FX_SOURCE", "bundled")
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,USD")
    server.banks["NBP"] = invented("NBP", last="2024-05-02")
    spoil(server.banks["NBP"], ["2024-05-02"], 1.5)
    monkeypatch.setenv("FX_MODEL", "none")
    run("sync", FX_UNTIL="2024-04-30")
    server.messages.clear()
    # Poland rests on May 1 and 3.
    monkeypatch.setenv("FX_UNTIL", "2024-05-03")
    server.bank_faults["NBP"] = answer(status=503)
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: "NBP rates: Could not fetch 2024-05-02" in str(server.messages))
        wait_for(lambda: sql("SELECT max(as_of)::VARCHAR FROM fx_rates") == [("2024-05-03",)])
        page.goto(fresh := f"{ui.url}/assets/fx_nbp_rates?view=checks&checkDetail=fresh")
        expect(page.get_by_text("2024-05-02 is due").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text("answered HTTP 503").first).to_be_visible()
        shoot(page, "bank-down")

        server.bank_faults.clear()
        # This stands in for the minutes until the next try.
        with Warehouse(home).writing() as con:
            con.execute("UPDATE retries SET asked_at = asked_at - INTERVAL 1 HOUR")
        wait_for(lambda: any("recovered" in title for title in server.titles()))
        ui.wait_until_idle("nbp_sensor")
        page.goto(fresh)
        expect(page.get_by_text(re.compile("^Fresh")).first).to_be_visible()
        shoot(page, "bank-recovered")
        statuses = [r["status"] for r in ui.runs("load_nbp_rates")]
        assert statuses == ["SUCCESS", "FAILURE", "SUCCESS"]
        lines = [line for sent in server.messages for line in sent["message"].splitlines()]
        assert [line for line in lines if "NBP" in line and re.search("05-0[13]", line)] == []

        page.goto(ui.url + GRAPH)
        expect(page.get_by_text("raw_nbp_rates", exact=True).first).to_be_visible()
        shoot(page, "bank-graph")
        open_asset(page, ui, "raw_nbp_rates")
        open_check(page, "plausible")
        fields = "with day: '2024-05-02', currency: EUR, provider: NBP"
        for words in ("Withheld until the next fixing", fields):
            expect(page.get_by_text(words).first).to_be_visible()
        shoot(page, "bank-withheld")
        held = {"day": "2024-05-02", "currency": "EUR", "provider": "NBP", "reason": "Checked"}
        launch_job(page, ui, "accept_held_rate", {"accept_rate": {"config": held}})
        expect(page.get_by_text("Accepted NBP EUR on 2024-05-02").first).to_be_visible()
        shoot(page, "bank-accepted")

        (home / "budget.csv").write_text("month,base,quote,rate\n2024-05,EUR,USD,1.1\n")
        config = {"file": "budget.csv", "name": "budget"}
        launch_job(page, ui, "import_rates", {"import_file": {"config": config}})
        page.goto(f"{ui.url}/assets/fx_provider_rates?view=events")
        expect(page.get_by_text("Imported BUDGET: 1 new").first).to_be_visible()
        expect(page.get_by_role("cell", name="1.1", exact=True)).to_be_visible()
        shoot(page, "imported")


def test_an_accountant_closes_a_month_and_reads_a_later_revision(
    page, server, tmp_path, monkeypatch, home
):
    monkeypatch.setenv("FX_SOURCE", "ecb")
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    server.days = {day: rates for day, rates in server.days.items() if "2024" < day < "2024-04"}
    monkeypatch.setenv("FX_MODEL", "none")
    run("sync --no-model --from 2024-01-02")
    run("close 2024-03 --base GBP")
    monkeypatch.setenv("FX_SOURCE", "bundled")
    with serving(tmp_path / "log") as ui:
        close = {"month": "2024-01", "entity": "Holding", "base": "GBP", "out": "january.xlsx"}
        launch_job(page, ui, "close_month", {"close": {"config": close}}, runs=2)
        expect(page.get_by_text(f"Wrote {home / 'january.xlsx'}.").first).to_be_visible()
        assert ui.runs("close_month")[-1]["tags"]["fx/month"] == "2024-01"
        shoot(page, "close-run")
        open_asset(page, ui, "fx_closes")
        for words in ("Holding", str(home / "january.xlsx")):
            expect(page.get_by_text(words, exact=True).first).to_be_attached()
        shoot(page, "close-overview")
        page.get_by_role("tab", name="Events").click()
        expect(page.get_by_text("Closed 2024-01 in GBP for Holding").first).to_be_visible()
        for pair in (("GBP", "USD"), ("USD", "GBP")):
            rate = f"{float(exact.rate(*pair, '2024-01-31')):.8g}"
            expect(page.get_by_role("cell", name=rate, exact=True).first).to_be_attached()
        shoot(page, "close-rates")

        server.scale("2024-01-31", "JPY", 1.01)
        run("sync --no-model --from 2024-01-31 --to 2024-01-31 --source ecb")
        open_asset(page, ui, "fx_closes")
        open_check(page, "closed_months")
        expect(page.get_by_text("The closes stand").first).to_be_visible(timeout=90_000)
        for cell in ("+1.0000%", "2024-01 in GBP for Holding", "2024-03 in GBP"):
            expect(page.get_by_role("cell", name=cell, exact=True).first).to_be_attached()
        shoot(page, "close-revised")


def test_a_backfill_of_five_years_with_one_bad_day(page, server, tmp_path, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", "1999-01-31")
    run("sync --offline --no-model")
    server.scale("2002-06-12", "JPY", 100)
    with serving(log := tmp_path / "log") as ui:
        launch(page, ui, "[1999-02-01...2004-01-31]", "Launch backfill")
        wait_for(lambda: ui.partitions() == (28 + 1825, 1, 0), 300)
        ui.wait_until_idle("catch_up_sensor")
        (failed,) = (run for run in ui.runs() if run["status"] == "FAILURE")
        page.goto(f"{ui.url}/runs/{failed['id']}?logs=step:raw_rates_checks")
        expect(page.get_by_text("Held 2002-06-12.").last).to_be_in_viewport()
        expect(page.get_by_text("The other days of this run follow").last).to_be_in_viewport()
        shoot(page, "backfill-run")
        page.goto(f"{ui.url}/runs/b/{failed['tags']['dagster/backfill']}")
        shoot(page, "backfill")
        page.goto(f"{ui.url}/assets/fx_rates")
        shoot(page, "backfill-overview")
        page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition=2002-06-12")
        expect(page.get_by_text("Failed (1)")).to_be_visible()
        shoot(page, "backfill-held-day")
        for day in ("1999-02-01", "2002-06-11", "2003-06-11", "2004-01-31"):
            page.goto(f"{ui.url}/assets/fx_rates?view=partitions&partition={day}")
            expect(page.get_by_text("rows_in_run").first).to_be_visible()
            shoot(page, f"backfill-good-day-{day}")
            expect(page.get_by_text(re.compile("Run .*failed|Run: None"))).to_have_count(0)
    assert "Stack Trace" not in log.read_text()
