"""`fx-assets dev` and Dagster's UI, beside the last release where that is the measure."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import date
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.measuring import BIN, imports, report, timed
from fx_assets.rates import calendar
from fx_assets_tests.system.processes import ROOT, serving, session_of, wait_for
from fx_assets_tests.system.test_browser import GRAPH, LOOPBACK_ONLY

LAST = date(2026, 11, 23)
RELEASE = "003f171"
IDLE_SECONDS = 120


def compare(folder):
    """`folder` makes an empty one."""
    old = folder()
    archive = subprocess.check_output(["git", "archive", RELEASE, "fx_assets"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", old], check=True)

    def dev(home, until, code=ROOT):
        env = os.environ | {"FX_HOME": str(home), "FX_UNTIL": str(until), "PYTHONPATH": str(code)}
        return serving(folder() / "log", (BIN / "fx-assets", "dev"), env=env)

    starts, bare = [], imports()
    for _ in range(3):
        start = time.perf_counter()
        with dev(folder(), LAST):
            starts.append(time.perf_counter() - start)
    report(
        "Empty home to a serving UI", median(starts), f"{median(starts) / bare:.1f}x the imports"
    )
    idle, backfills = {}, {}
    for name, code in (("now", ROOT), ("0.1.0", old)):
        start = time.perf_counter()
        with dev(home := folder(), LAST, code) as ui:
            wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"], every=1)
            report(f"Empty home to a first model, {name}", time.perf_counter() - start)
            ui.wait_until_idle("health_sensor")
            idle[name] = idle_cost(name, ui, home)
            if code == ROOT:
                pages(ui)
        with dev(folder(), calendar.FIRST_DAY, code) as ui:
            ui.wait_until_idle("forecast_sensor")
            backfills[name] = timed(lambda: backfill(ui))
            report(f"Full history from the UI, {name}", backfills[name])
    for what, costs in (("An idle dev", idle), ("A backfill", backfills)):
        print(f"{what} costs {costs['now'] / costs['0.1.0']:.2f}x what it does in 0.1.0")


def backfill(ui):
    ui.backfill(calendar.days(calendar.FIRST_DAY, LAST))
    wait_for(
        lambda: [r["status"] for r in ui.runs() if "dagster/backfill" in r["tags"]] == ["SUCCESS"],
        every=0.5,
    )
    assert ui.partitions() == (10_186, 0, 0)


def idle_cost(name, ui, home):
    """The share of a core that all processes use. Idle ticks are kept for a day."""

    def used():
        stats = (Path(f"/proc/{pid}/stat").read_text() for pid in session_of(ui.process))
        ticks = sum(sum(map(int, text.rpartition(")")[2].split()[11:15])) for text in stats)
        with closing(sqlite3.connect(home / "dagster" / "schedules" / "schedules.db")) as db:
            (size,) = db.execute("SELECT sum(pgsize) FROM dbstat").fetchone()
        return ticks / os.sysconf("SC_CLK_TCK"), size

    before = used()
    time.sleep(IDLE_SECONDS)
    share, growth = ((new - old) / IDLE_SECONDS for old, new in zip(before, used(), strict=True))
    ticks = f"a day's ticks extrapolate to {growth * 86_400 / 1e6:.0f} MB"
    report(f"An idle dev, {name}", IDLE_SECONDS, f"{share:.1%} of a core", ticks)
    return share


def pages(ui):
    texts = {GRAPH: "drift_report", "/assets/fx_rates?view=partitions": "Materialized (10186)"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY
        )
        for path, text in texts.items():

            def open_page(path=path, text=text):
                with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
                    page.goto(ui.url + path)
                    page.get_by_text(text).first.wait_for()

            report(f"Page {path.partition('?')[0]}, empty browser cache", timed(open_page, 5))
