"""The ECB's XML files, for one day, 90 days or all history."""

from collections.abc import Iterator
from datetime import date
from xml.etree import ElementTree

from fx_assets.calendar import parse_day
from fx_assets.errors import plain
from fx_assets.rates.sources.ecb_table import Table, from_quotes
from fx_assets.sheets import Unreadable


def read(content: bytes) -> Table:
    if b"<!DOCTYPE" in content:
        raise Unreadable("is XML with a document type, which the ECB's files never have")
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise Unreadable(f"is XML that is damaged or cut off ({plain(error, 80)})") from None
    if root.find(".//{*}Cube") is None:
        kind = "SDMX-ML" if "sdmx" in root.tag.lower() else "XML"
        raise Unreadable(
            f"is {kind} without the Cube elements of the ECB's eurofxref files; "
            "use one of those, or the data portal's CSV"
        )
    return from_quotes(_quotes(root))


def _quotes(root: ElementTree.Element) -> Iterator[tuple[date, str, str]]:
    for fixing in root.iterfind(".//{*}Cube[@time]"):
        try:
            day = parse_day(fixing.attrib["time"])
        except ValueError as error:
            raise Unreadable(f"has a Cube whose time {error}") from None
        for quote in fixing.iterfind("{*}Cube"):
            if not {"currency", "rate"} <= quote.attrib.keys():
                raise Unreadable(f"has a Cube without a currency or a rate on {day}")
            yield day, quote.attrib["currency"].strip().upper(), quote.attrib["rate"]
