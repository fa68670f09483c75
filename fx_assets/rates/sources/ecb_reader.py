"""Reading any of the ECB's files: it tells the format, and names those that we do not read."""

import io
import re
import zipfile
import zlib

from fx_assets.rates.sources import ecb_csv, ecb_xml
from fx_assets.rates.sources.ecb_table import Table
from fx_assets.sheets import Unreadable

__all__ = ["SIZE_LIMIT", "Table", "Unreadable", "read"]

# The whole history is 2 MB as CSV, and 8 MB as XML.
SIZE_LIMIT = 32 * 2**20

_WORKBOOK = "is a workbook; save it as CSV"
_START = rb"(?:\xef\xbb\xbf)?\s*"
_OTHER_FORMATS = {
    rb"\xff\xfe|\xfe\xff": "is in UTF-16; save it in UTF-8",
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x1f\x8b": "is compressed with gzip; unpack it first",
    rb"%PDF": "is a PDF; use the ECB's CSV or XML file",
    rb"PAR1": "is a Parquet file; use the ECB's CSV or XML file",
    _START + rb"(?:\{|\[\s*[\[\]{])": "is JSON; use the ECB's CSV or XML file",
    _START + rb"(?i:(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?html)": "is a web page, not rates",
}


class TooLarge(Unreadable):
    """Asking again would not help."""


def read(content: bytes) -> Table:
    data = _unzip(content) if content.startswith(b"PK") else content
    for start, cause in _OTHER_FORMATS.items():
        if re.match(start, data):
            raise Unreadable(cause)
    if re.match(_START + b"<", data):
        return ecb_xml.read(data)
    # Codes, dates and rates are ASCII, so other bytes can only be in titles and remarks.
    return ecb_csv.read(data.decode("utf-8-sig", errors="replace"))


def _unzip(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise Unreadable(_WORKBOOK)
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith((".csv", ".xml"))
                and "__MACOSX" not in member.filename
            ]
            if len(members) != 1:
                raise Unreadable(f"is a zip with {len(members)} CSV or XML files, not one")
            if members[0].file_size > SIZE_LIMIT:
                raise TooLarge(f"unzips to more than the limit of {SIZE_LIMIT >> 20} MB")
            return archive.read(members[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Unreadable("is a zip that is damaged, cut off or locked") from None
