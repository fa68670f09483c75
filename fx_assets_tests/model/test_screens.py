"""The model's pages in Dagster's UI, in MLflow's and on the page of a book, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from fx_assets_tests.conftest import free_port
from fx_assets_tests.system.processes import BIN, background, run, serving, wait_for
from fx_assets_tests.system.test_browser import page, shoot  # noqa: F401

pytestmark = pytest.mark.ui


@pytest.fixture
def tab(page):  # noqa: F811
    page.set_viewport_size({"width": 1500, "height": 1500})
    return page


def entry(tab, name):
    return tab.get_by_role("row").filter(has_text=re.compile(f"^{name}")).last


def test_the_pages_follow_a_retraining_its_repetition_and_a_rollback(
    tab, trained, tmp_path, monkeypatch
):
    monkeypatch.setenv("FX_SOURCE", "bundled")
    monkeypatch.setenv("FX_UNTIL", "2020-03-20")
    run("sync --no-model")
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 2)
        tab.goto(f"{ui.url}/assets/production_model")
        expect(entry(tab, "reason")).to_contain_text(
            re.compile("to 2020-03-20, the band loss of version 2 was .* below that of version 1")
        )
        shoot(tab, "model-promoted")

        tab.goto(f"{ui.url}/assets/challenger_model")
        expect(entry(tab, "cause")).to_contain_text(re.compile(r"Drift \(.+\) alarmed on 2020-03"))
        tab.goto(f"{ui.url}/runs/{ui.runs('retrain')[1]['id']}")
        tab.get_by_role("button", name=re.compile("Re-execute all")).click()
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 3)
        triggers = [r["tags"]["fx/trigger"] for r in ui.runs("retrain")]
        assert triggers == ["first", "drift", "manual"]
        tab.goto(f"{ui.url}/runs")
        shoot(tab, "model-runs")

        run("model rollback")
        tab.goto(f"{ui.url}/assets/production_model")
        expect(entry(tab, "reason")).to_contain_text("from version 2 to version 1")
        expect(entry(tab, "version").get_by_role("cell").last).to_have_text("1")
        shoot(tab, "model-rolled-back")

        tab.goto(f"{ui.url}/assets/fx_forecasts")
        expect(entry(tab, "target_day")).to_contain_text("2020-03-23")
        expect(entry(tab, "version").get_by_role("cell").last).to_have_text("1")
        entry(tab, "rates").scroll_into_view_if_needed()
        expect(tab.get_by_role("cell", name="GBP", exact=True)).to_be_visible()
        shoot(tab, "model-forecasts")
        tab.set_viewport_size({"width": 1280, "height": 1500})
        tab.reload()
        last, sidebar = (tab.get_by_text(text, exact=True) for text in ("1-99%", "Definition"))
        column = last.bounding_box()
        assert column["x"] + column["width"] < sidebar.bounding_box()["x"]
        shoot(tab, "model-forecasts-laptop")
        tab.set_viewport_size({"width": 1500, "height": 1500})

        tab.goto(f"{ui.url}/assets/drift_report")
        expect(entry(tab, "bands_lately")).to_contain_text("outside the 5-95% band")
        shoot(tab, "model-drift")
        stale = ui.ask("{ assetNodes { assetKey { path } staleStatus } }")
        assert [node for node in stale if node["staleStatus"] == "STALE"] == []

    log = tmp_path / "mlflow.log"
    with background(BIN / "fx-assets", "model", "ui", "--port", free_port(), log=log):
        tab.goto(wait_for(lambda: re.search(r"serving on (\S+)", log.read_text()))[1])
        for name in ("v1 promoted", "v2 promoted", "v3 lost", "back to v1"):
            expect(tab.get_by_text(re.compile(f"^{name}, 20")).first).to_be_visible()
        shoot(tab, "model-mlflow")


def test_a_day_without_a_picture_links_to_the_last_one(tab, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("FX_SOURCE", "bundled")
    for day in ("2004-01-05", "2004-01-06"):
        monkeypatch.setenv("FX_UNTIL", day)
        run("sync")
    with serving(tmp_path / "log") as ui:
        tab.goto(f"{ui.url}/assets/fx_forecasts")
        expect(entry(tab, "picture_of")).to_contain_text("2004-01-05")
        shoot(tab, "model-linked-picture")
        entry(tab, "picture_in_run").get_by_role("link").click()
        tab.get_by_text("Show Markdown").first.click()
        expect(tab.get_by_role("img", name="The bands up to 2004-01-05")).to_be_visible()
        shoot(tab, "model-weekly-picture")


def test_the_page_of_a_book_draws_its_pictures_and_asks_for_nothing(tab, trained, tmp_path):
    (tmp_path / "book.csv").write_text("currency,amount\nEUR,2000000\nGBP,-500000\nJPY,9e7\n")
    run(f"risk {tmp_path}/book.csv --horizon 21 --out {tmp_path}/risk.html")
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(address := (tmp_path / "risk.html").as_uri())
    expect(tab.get_by_role("heading", level=1)).to_contain_text("by 2004-02-02 (21 fixings)")
    expect(tab.get_by_role("row")).to_have_count(5)
    widths = tab.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) == 5 and min(widths) > 250 and max(widths) > 500
    assert [url for url in asked if not url.startswith("data:")] == [address]
    shoot(tab, "risk-page")
    tab.set_viewport_size({"width": 390, "height": 800})
    assert not tab.locator("html, .shares").evaluate_all(
        "parts => parts.some(part => part.scrollWidth > part.clientWidth)"
    )
    expect(tab.locator("img:visible")).to_have_count(4)
    shoot(tab, "risk-page-phone")


@pytest.mark.parametrize("zeros", ["", "000000"])
def test_the_page_of_a_book_with_due_days_clips_no_digit(tab, trained, tmp_path, zeros):
    lines = [
        f"JPY,400000000{zeros},2004-01-09",
        f"JPY,-400000000{zeros},2004-07-07",
        f"EUR,45000000{zeros},2003-12-01",
        f"KRW,-98000000000{zeros},2004-03-15",
        f"GBP,12000000{zeros},",
    ]
    (tmp_path / "book.csv").write_text("\n".join(["currency,amount,due", *lines]))
    run(f"risk {tmp_path}/book.csv --out {tmp_path}/risk.html")
    tab.goto((tmp_path / "risk.html").as_uri())
    for width in (390, 760, 1280):
        tab.set_viewport_size({"width": width, "height": 2600})
        assert not tab.locator("html, .shares, td, .figures div").evaluate_all(
            "parts => parts.some(part => part.scrollWidth > part.clientWidth)"
        )
        expect(tab.get_by_text("2003-12 (overdue)")).to_be_visible()
        expect(tab.locator("td[data-title='VaR 99% alone']:visible")).not_to_have_count(0)
        shoot(tab, f"risk-page-dated-{width}{'-large' if zeros else ''}")
