import os

import pandas as pd
import pytest

from fx_assets.errors import FxError
from fx_assets.sheets import target

pytestmark = pytest.mark.usefixtures("history")
ONE_DAY = "export rates --from 2024-03-28 --to 2024-03-28"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_an_export_touches_no_other_file_and_keeps_the_mode(fx, folder, ending):
    path, neighbour = folder / f"rates.{ending}", folder / f"tmp_rates.{ending}"
    neighbour.write_text("mine")
    path.touch(0o600)
    fx(ONE_DAY, path)
    assert (sorted(folder.iterdir()), neighbour.read_text()) == ([path, neighbour], "mine")
    assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("exists", [True, False])
def test_an_export_writes_through_a_link(fx, folder, tmp_path, exists):
    if exists:
        (folder / "current").write_text("old")
    (link := tmp_path / "rates.csv").symlink_to("out/current")
    fx(ONE_DAY, link)
    assert link.is_symlink()
    assert (folder / "current").read_text().startswith("as_of,currency")


def test_what_is_not_a_file_is_never_replaced(fx, folder):
    os.mkfifo(folder / "pipe.csv")
    (folder / "loop.csv").symlink_to("loop.csv")
    for name in ("pipe.csv", "loop.csv", "absent/rates.csv"):
        assert "must be a file" in fx(ONE_DAY, folder / name, code=2).err


def test_a_write_that_fails_leaves_the_old_file(folder):
    (path := folder / "rates.csv").write_text("old")
    with pytest.raises(FxError, match="No space"), target.replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert (list(folder.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ("daily --from 2026-11-01 --to 2026-11-30", "short of --to 2026-11-30: the rates in USD"),
        ("monthly --from 2026-01-01 --to 9999-12-31", "end on 2026-11-23"),
        ("rates --base RUB --from 2022-02-01 --to 2022-03-31", "in RUB end on 2022-03-01"),
        ("rates --base INR --from 2008-12-01 --to 2009-01-31", "in INR begin on 2009-01-02"),
        ("monthly --base ISK", "no rates in ISK for 2008-12-10 to 2018-01-31"),
        ("rates --from 1999-01-01 --to 1999-01-31", ""),
        ("daily --from 2024-03-29 --to 2024-04-01", ""),
    ],
)
def test_an_export_names_the_days_that_it_lacks(fx, folder, arguments, note):
    _, *notes = fx(f"export {arguments}", folder / "out.csv").err.splitlines()
    assert [note in line for line in notes] == [True] * bool(note)


def test_a_workbook_has_the_rows_of_the_csv_file(fx, folder):
    for name in ("out.csv", "out.xlsx"):
        fx("export daily --base GBP --from 2024-03-28 --to 2024-04-02", folder / name)
    expected = pd.read_csv(folder / "out.csv", parse_dates=["day", "as_of"])
    pd.testing.assert_frame_equal(pd.read_excel(folder / "out.xlsx", "daily"), expected, rtol=1e-14)


def test_no_revisions_give_a_file_with_only_its_header_and_no_closes_give_none(fx, sql, folder):
    assert "No month is closed" in fx("export closes", folder / "none.xlsx", code=1).err
    assert not (folder / "none.xlsx").exists()
    assert "Wrote 0 rows" in fx("export revisions", folder / "out.xlsx").err
    columns = [row[0] for row in sql("DESCRIBE fx_revisions")]
    assert list(pd.read_excel(folder / "out.xlsx")) == columns
