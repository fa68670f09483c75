"""`fx-assets dev` and Dagster's UI, beside the last release where that is the measure."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measuring import BIN, imports, report, timed
from fx_assets.rates import calendar
from fx_assets_tests.system.processes import ROOT, serving, session_of, wait_for
from fx_assets_tests.system.test_browser import GRAPH, LOOPBACK_ONLY

LAST = date(2026, 11, 23)
RELEASE = "003f171"
IDLE_SECONDS = 120


class Versions:
    """`folder` makes an empty one."""

    def __init__(self, folder):
        self.folder, self.code = folder, {"now": ROOT, "0.1.0": (old := folder())}
        archive = subprocess.check_output(["git", "archive", RELEASE, "fx_assets"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", old], check=True)

    def dev(self, version, home, until=LAST):
        env = {"FX_HOME": str(home), "FX_UNTIL": str(until), "PYTHONPATH": str(self.code[version])}
        return serving(self.folder() / "log", (BIN / "fx-assets", "dev"), env=os.environ | env)


def start_and_idle(versions):
    starts, bare = [], imports()
    for _ in range(3):
        start = time.perf_counter()
        with versions.dev("now", versions.folder()):
            starts.append(time.perf_counter() - start)
    taken = median(starts)
    report("Empty home to a serving UI", taken, f"{taken / bare:.1f}x the imports")
    with ExitStack() as stack:
        servers = {}
        for version in versions.code:
            start = time.perf_counter()
            ui = stack.enter_context(versions.dev(version, home := versions.folder()))
            wait_for(
                lambda ui=ui: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"], every=1
            )
            report(f"Empty home to a first model, {version}", time.perf_counter() - start)
            servers[version] = ui, home
        ui.wait_until_idle("health_sensor")
        before = {version: used(*server) for version, server in servers.items()}
        time.sleep(IDLE_SECONDS)
        for version, server in servers.items():
            share, growth = (used(*server) - before[version]) / IDLE_SECONDS
            ticks = f"a day's ticks extrapolate to {growth * 86_400 / 1e6:.0f} MB"
            report(f"An idle dev, {version}", IDLE_SECONDS, f"{share:.1%} of a core", ticks)
        pages(servers["now"][0])


def backfills(versions):
    for version in versions.code:
        with versions.dev(version, versions.folder(), calendar.FIRST_DAY) as ui:
            ui.wait_until_idle("forecast_sensor")
            report(f"Full history from the UI, {version}", timed(lambda: backfill(ui)))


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
