import gzip
import io
import zipfile
from datetime import date

import openpyxl
import pytest

from fx_assets.errors import SourceError
from fx_assets.rates.sources import ecb_reader
from fx_assets.rates.sources.ecb import Bundled, EcbFile
from fx_assets_tests.stand_in import ecb_history

CLEAN = "Date,USD,IDR,RUB,\n2024-03-13,1.0939,17032.51,N/A,\n2024-03-12,1.0916,16953.6,N/A,\n"
EXPECTED = {
    ("2024-03-13", "USD", 1.0939),
    ("2024-03-13", "IDR", 17032.51),
    ("2024-03-12", "USD", 1.0916),
    ("2024-03-12", "IDR", 16953.6),
}
XML = """<?xml version="1.0" encoding="UTF-8"?>
<g:Envelope xmlns:g="http://www.gesmes.org/xml/2002-08-01" xmlns="urn:eurofxref"><Cube>
<Cube time="2024-03-13"><Cube currency="USD" rate="1.0939"/><Cube currency="IDR" rate="17032.51"/>
</Cube>
<Cube time="2024-03-12"><Cube currency="USD" rate="1.0916"/><Cube currency="IDR" rate="16953.6"/>
</Cube></Cube></g:Envelope>"""
PORTAL = """DATE,TIME PERIOD,US dollar/Euro (EXR.D.USD.EUR.SP00.A),Rupiah (EXR.D.IDR.EUR.SP00.A)
2024-03-13,13 Mar 2024,1.0939,17032.51
2024-03-12,12 Mar 2024,1.0916,16953.6
"""


def sdmx_row(key, period, value):
    return f"EXR.{key},{key.replace('.', ',')},{period},{value}\n"


SDMX = "KEY,FREQ,CURRENCY,CURRENCY_DENOM,EXR_TYPE,EXR_SUFFIX,TIME_PERIOD,OBS_VALUE\n" + "".join(
    sdmx_row(f"D.{code}.EUR.SP00.A", day, rate) for day, code, rate in sorted(EXPECTED)
)


def with_column(name, newer, older):
    cells = (name, newer, older)
    return "".join(f"{a},{b}\n" for a, b in zip(cells, CLEAN.splitlines(), strict=True))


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
        dated('"Wednesday, 13th March 2024"', "Tue 12 Mar 2024"),
        with_column("Row", 1, 2),
        with_column("ROW", "1.0", "2.0"),
        with_column("Day", "Wed", "Tue"),
        with_column("DOW", 3, 2),
        with_column("Week", 11, 11),
        with_column("No.", 1, 2),
        with_column("Avg", 1.09, 1.08),
        with_column("AVG", 1.09, 1.08),
        with_column("USD change", 0.21, 0.09),
        with_column("", 0, 1),
        XML,
        "\ufeff" + XML.replace('"', "'").replace("\n", "\r\n"),
        SDMX,
        SDMX.lower(),
        SDMX.replace(",", ";").replace(";1.", ";1,").replace(".51", ",51").replace("3.6", "3,6"),
        SDMX.replace(",D,", ",D: Daily,").replace("FREQ", "FREQ: Frequency"),
        SDMX.replace(",D,USD,EUR,SP00,A", ",Daily,US dollar,Euro,Spot,Average"),
        "".join(line.partition(",")[2] + "\n" for line in SDMX.splitlines()),
        SDMX + sdmx_row("D.USD.EUR.SP00.A", "2024-03-29", "NaN"),
        SDMX + sdmx_row("M.USD.EUR.SP00.A", "2024-03", 1.0872),
        SDMX + sdmx_row("M.JPY.EUR.SP00.E", "2024-03-13", 163.45),
        SDMX + sdmx_row("D.JPY.USD.SP00.A", "2024-03-13", 147.94),
        SDMX + sdmx_row("D.E02.EUR.EN00.A", "2024-03-13", 98.7),
        PORTAL,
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
        ("", "is empty"),
        ("Rates\n", "no header"),
        ("Date,USD,JPY\n", "no rates"),
        (zipped(history=CLEAN)[:-30], "damaged"),
        (zipped(one=CLEAN, two=CLEAN), "2 CSV or XML files"),
        (dated("24-03-14", "24-03-13"), "'24-03-14' in line 2 has the day or the year first"),
        (dated("24/03/14", "24/03/13"), "the day or the year first"),
        (dated("14.03.24", "13.03.24"), "the day or the year first"),
        (CLEAN.replace("IDR", "IDR (rupiah)"), "name it IDR"),
        (CLEAN.replace("IDR", "IDRR"), "name it IDR"),
        (CLEAN.replace("USD", "JPY"), "no USD column"),
        (CLEAN.replace("Date", "Datum"), "no column named Date"),
        (CLEAN.replace("1.0939", '"1.0939'), "line 2; check its quotes"),
        ("Date,US dollar,Yen\n2024-03-13,1.0939,161.83\n", "no column named by a currency code"),
        ("Code,2024-03-13\nUSD,1.0939\n", "currencies in rows"),
        ("date,base,quote,rate\n2024-03-13,EUR,USD,1.0939\n", "a row for each rate"),
        ('[{"date": "2024-03-13"}]', "is JSON"),
        ("<!DOCTYPE html><title>Rates</title>", "a web page"),
        (b"%PDF-1.7", "a PDF"),
        (gzip.compress(CLEAN.encode(), mtime=0), "gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "is a workbook"),
        (XML[:-20], "XML that is damaged or cut off"),
        (XML.replace("2024-03-12", "12.03.2024"), "'12.03.2024' is not a date"),
        (XML.replace(' rate="1.0916"', ""), "without a currency or a rate on 2024-03-12"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Cube/>', "document type"),
        ('<GenericData xmlns="http://www.sdmx.org/message"/>', "is SDMX-ML"),
        (SDMX.replace(",D,", ",M,").replace(".D.", ".M."), "only other series"),
        (SDMX.replace(",D,", ",D.,", 1), "'D.' under FREQ in line 2, where its series key has D"),
        ("USD,JPY\n1.0939,161.83\n", "no column named Date"),
        (SDMX.replace("USD", "JPY"), "no rates for USD"),
        (SDMX[:-30], "line 5.*cut off"),
        (PORTAL.replace("EXR.D", "EXR.M"), "only other series"),
        ("CURRENCY,TIME_PERIOD,OBS_VALUE\nUSD,2024-03-01,1.0872\n", "no FREQ"),
        (
            "FREQ,CURRENCY,CURRENCY_DENOM,TIME_PERIOD,OBS_VALUE\nDaily,US dollar,Euro,2024-03-13,1",
            "names its currencies in words",
        ),
    ],
)
def test_a_file_that_cannot_be_told_names_the_cause(read, content, cause):
    with pytest.raises(SourceError, match=cause):
        read(content)


def test_a_workbook_is_named_as_one(read):
    openpyxl.Workbook().save(body := io.BytesIO())
    with pytest.raises(SourceError, match="is a workbook"):
        read(body.getvalue())


def test_a_code_that_is_newer_than_our_list_is_a_currency(read):
    assert ("2024-03-13", "QQQ", 4.25) in read(with_column("QQQ", 4.25, 4.5))


def test_two_rates_for_one_day_both_reach_the_gate(read):
    twice = SDMX + sdmx_row("D.USD.EUR.SP00.A", "2024-03-13", 1.2)
    assert read(twice) == EXPECTED | {("2024-03-13", "USD", 1.2)}


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y"])
def test_a_week_of_fixings_shows_the_order_of_its_dates(read, spelling):
    week = [date(2024, 3, n) for n in range(4, 9)]
    content = "Date,USD\n" + "".join(f"{day:{spelling}},1.09\n" for day in week)
    assert read(content) == {(str(day), "USD", 1.09) for day in week}


@pytest.mark.parametrize(
    ("name", "days"),
    [("eurofxref-daily.xml", 1), ("eurofxref-hist-90d.xml", 61), ("sdmx-long.csv", 4)],
)
def test_the_ecbs_other_layouts_agree_with_its_history(read, samples, name, days):
    quotes = read((samples / "ecb" / name).read_bytes())
    found, codes = {day for day, _, _ in quotes}, {code for _, code, _ in quotes}
    assert len(found) == days
    assert quotes == {(d, c, float(ecb_history()[d][c])) for d in found for c in codes}


def test_size_limits(read):
    huge = CLEAN + "\n" * ecb_reader.SIZE_LIMIT
    with pytest.raises(SourceError, match="larger than the limit of 32 MB"):
        read(huge)
    with pytest.raises(SourceError, match="unzips to more than the limit of 32 MB"):
        read(zipped(history=huge))


def test_the_ecbs_one_day_file(read, samples):
    expected = {("2026-11-23", c, float(q)) for c, q in ecb_history()["2026-11-23"].items()}
    assert read((samples / "ecb" / "eurofxref.csv").read_bytes()) == expected


def test_the_bundled_history_knows_where_it_ends():
    assert Bundled().coverage() == (date(1999, 1, 4), date.fromisoformat(max(ecb_history())))
