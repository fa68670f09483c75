import io
import zipfile
from datetime import date

import pytest

from fx_assets.errors import SourceError
from fx_assets.sources import ecb_csv
from fx_assets.sources.ecb import Bundled, EcbFile
from fx_assets_tests.stand_in import ecb_history

CLEAN = "Date,USD,IDR,RUB,\n2024-03-13,1.0939,17032.51,N/A,\n2024-03-12,1.0916,16953.6,N/A,\n"
EXPECTED = {
    ("2024-03-13", "USD", 1.0939),
    ("2024-03-13", "IDR", 17032.51),
    ("2024-03-12", "USD", 1.0916),
    ("2024-03-12", "IDR", 16953.6),
}


def zipped(**files):
    with zipfile.ZipFile(body := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"{name}.csv", text)
    return body.getvalue()


def dated(newer, older):
    return CLEAN.replace("2024-03-13", newer).replace("2024-03-12", older)


@pytest.fixture
def read(tmp_path):
    def quotes(content):
        path = tmp_path / "rates.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        said = next(EcbFile(path).fetch(date.min, date.max))
        return {(f"{r.as_of:%Y-%m-%d}", r.currency, float(r.quote)) for r in said.itertuples()}

    return quotes


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        zipped(history=CLEAN),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",\n", "\n").rstrip(),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("17032", "17.032"),
        CLEAN.replace("17032.51", '"17,032.51"'),
        CLEAN.replace("N/A", ""),
        CLEAN.lower(),
        "Euro reference rates,,,\n,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n") + "Source: ECB\n",
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN + CLEAN,
        CLEAN + "Total,2.1855,33986.11,,\n",
        "IDR,USD,Date,Remarks\n17032.51,1.0939,2024-03-13,\n16953.6,1.0916,2024-03-12,checked\n",
        dated("13 March 2024", "12 March 2024"),
        dated("13-Mar-24", "12-Mar-24"),
        dated("13/03/2024", "12/03/2024"),
        dated("3/13/24", "3/12/24"),
        dated("13.03.2024", "12.03.2024"),
        dated("2024/03/13 00:00:00", "2024-03-12T00:00:00"),
        dated('"Mar 13, 2024"', '"March 12, 2024"'),
        dated("45364", "45363"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            dated("12/03/2024", "11/03/2024"),
            "'12/03/2024' in line 2 has the day or the month first",
        ),
        (dated("13/03/2024", "03/14/2024"), "day or the month first"),
        (dated("2024-02-30", "2024-03-12"), "'2024-02-30' in line 2, which is not a date"),
        (CLEAN[:-10], "line 3.*cut off"),
        (CLEAN.replace(".", ","), "separator inside numbers"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("", "no header"),
        ("Date,USD,JPY\n", "no rates"),
        (zipped(history=CLEAN)[:-30], "damaged"),
        (zipped(one=CLEAN, two=CLEAN), "2 CSV files"),
    ],
)
def test_a_file_that_cannot_be_told_names_the_cause(read, content, cause):
    with pytest.raises(SourceError, match=cause):
        read(content)


def test_size_limits(read):
    huge = CLEAN + "\n" * ecb_csv.CSV_LIMIT
    with pytest.raises(SourceError, match="larger than the limit of 32 MB"):
        read(huge)
    with pytest.raises(SourceError, match="unzips to more than the limit of 32 MB"):
        read(zipped(history=huge))


def test_the_ecbs_one_day_file(read, samples):
    expected = {("2026-11-23", c, float(q)) for c, q in ecb_history()["2026-11-23"].items()}
    assert read((samples / "ecb" / "eurofxref.csv").read_bytes()) == expected


def test_the_bundled_history_knows_where_it_ends():
    assert Bundled().coverage() == (date(1999, 1, 4), date.fromisoformat(max(ecb_history())))
