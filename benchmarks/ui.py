"""`fx-assets dev` and Dagster's UI."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measuring import imports, report, timed
from fx_assets import calendar
from fx_assets_tests.system.processes import serving, session_of, wait_for
from fx_assets_tests.system.test_browser import GRAPH, LOOPBACK_ONLY

LAST = date(2026, 11, 23)
IDLE_SECONDS = 120
PAGES = {
    "graph": (GRAPH, "drift_report"),
    "partitions": ("/assets/fx_rates?view=partitions", "Materialized ("),
    "fx_rates": ("/assets/fx_rates", "this partition"),
    "checks": ("/assets/fx_rates?view=checks&checkDetail=complete", "Latest execution"),
    "fx_closes": ("/assets/fx_closes?view=events", "Closed 20"),
    "fx_forecasts": ("/assets/fx_forecasts?view=events", "Materialized in run"),
    "runs": ("/runs", "close_month"),
    "sensors": ("/automation", "drift_sensor"),
    "launchpad": ("/locations/fx_assets.definitions/jobs/close_month/playground", "Launch Run"),
}


def dev(home, until=LAST, **env):
    env = os.environ | env | {"FX_HOME": str(home), "FX_UNTIL": str(until)}
    return serving(home / "log", env=env)


def start_and_idle(folder):
    """`folder` makes an empty one."""
    starts, bare = [], imports()
    for _ in range(3):
        start = time.perf_counter()
        with dev(folder()):
            starts.append(time.perf_counter() - start)
    taken = median(starts)
    report("Empty home to a serving UI", taken, f"{taken / bare:.1f}x the imports")
    start = time.perf_counter()
    with dev(home := folder()) as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"], every=1)
        report("Empty home to a first model", time.perf_counter() - start)
        ui.wait_until_idle("health_sensor")
        before = used(ui, home)
        time.sleep(IDLE_SECONDS)
        share, growth = (used(ui, home) - before) / IDLE_SECONDS
        ticks = f"a day's ticks extrapolate to {growth * 86_400 / 1e6:.0f} MB"
        report("An idle dev", IDLE_SECONDS, f"{share:.1%} of a core", ticks)


def backfill_history(folder):
    with dev(folder(), calendar.FIRST_DAY) as ui:
        ui.wait_until_idle("forecast_sensor")
        report("Full history from the UI", timed(lambda: backfill(ui)))


def backfill(ui):
    ui.backfill(calendar.days(calendar.FIRST_DAY, LAST))
    wait_for(
        lambda: [r["status"] for r in ui.runs() if "dagster/backfill" in r["tags"]] == ["SUCCESS"],
        every=0.5,
    )
    assert ui.partitions() == (10_186, 0, 0)


def used(ui, home):
    """The processor seconds of all the server's processes, and the bytes of its ticks."""
    stats = (Path(f"/proc/{pid}/stat").read_text() for pid in session_of(ui.process))
    ticks = sum(sum(map(int, text.rpartition(")")[2].split()[11:15])) for text in stats)
    with closing(sqlite3.connect(home / "dagster" / "schedules" / "schedules.db")) as db:
        (size,) = db.execute("SELECT sum(pgsize) FROM dbstat").fetchone()
    return np.array([ticks / os.sysconf("SC_CLK_TCK"), size])


def pages(ui):
    """The seconds until each page shows its content, with an empty browser cache."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY
        )

        def open_page(path, text):
            with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
                page.goto(ui.url + path)
                page.get_by_text(text).first.wait_for()

        return {f"Page: {name}": timed(partial(open_page, *PAGES[name]), 3) for name in PAGES}
