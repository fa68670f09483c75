"""A loopback server that answers as Frankfurter and the ECB do, and receives notifications."""

import csv
import io
import json
import threading
import zipfile
from datetime import date, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from fx_assets import calendar
from fx_assets_tests import stand_in_banks
from fx_assets_tests.stand_in_banks import CARRIED_DAYS

HISTORY = Path(__file__).parents[1] / "fx_assets/rates/sources/data/eurofxref-hist.zip"


@cache
def ecb_history():
    """{day: {currency: digits}}, read without any of the product's code."""
    with zipfile.ZipFile(HISTORY) as archive:
        rows = csv.DictReader(io.StringIO(archive.read(archive.namelist()[0]).decode()))
        return {
            row.pop("Date"): {code: rate for code, rate in row.items() if code and rate != "N/A"}
            for row in rows
        }


def _like(quote, number):
    return f"{number:.{len(quote.partition('.')[2])}f}"


def later_days(last):
    """Invented fixings after the bundled history. They repeat the moves of a year before."""
    history, days = ecb_history(), {}
    end, real = max(history), sorted(day for day in ecb_history() if day > "2025-11-23")
    wanted = calendar.open_days(date.fromisoformat(end) + timedelta(1), date.fromisoformat(last))
    for day, model in zip(wanted, real[1:], strict=False):
        days[str(day)] = {
            code: _like(
                rate, float(rate) * float(history[model][code]) / float(history[real[0]][code])
            )
            for code, rate in history[end].items()
        }
    return days


def wide_csv(days):
    codes = sorted({code for quotes in days.values() for code in quotes})
    rows = [[day, *(str(days[day].get(code, "N/A")) for code in codes)] for day in days]
    return "".join(",".join(row) + ",\n" for row in [["Date", *codes], *rows])


def zipped(days):
    with zipfile.ZipFile(
        body := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("eurofxref-hist.csv", wide_csv(days))
    return body.getvalue()


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.days = dict(ecb_history())
        self.published_until = "9999-12-31"
        # Banca d'Italia's rates, in the same shape. A day gets the ECB's USD unless it has its own.
        self.extra = {}
        self.extra_faults = []
        # The same for any other provider, by its name.
        self.others = {}
        # The national banks' rates in their own direction, and the fault of each that is down.
        self.banks = {}
        self.bank_faults = {}
        # For a bank. An older server refuses a range of over five years.
        self.takes_any_range = True
        # Each answers one request in place of the real reply; None lets one through.
        self.faults = []
        self.lasting_fault = None
        self.requests = []
        self.messages = []
        self.receiver_status = 200
        self.refused_word = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of the tests."""

    def edit(self, day, **quotes):
        """Set a day's rates, as JSON text. None removes one."""
        merged = self.days.get(day, {}) | quotes
        self.days[day] = {code: rate for code, rate in merged.items() if rate is not None}

    def scale(self, day, code, factor):
        self.edit(
            day, **{code: f"{float(ecb_history().get(day, self.days[day])[code]) * factor:.4f}"}
        )

    def reset(self):
        self.days = dict(ecb_history())

    def titles(self):
        return [message["title"].removeprefix("fx-assets: ") for message in self.messages]

    def extra_rates(self, provider, first, last, codes):
        oldest = str(date.fromisoformat(first) - timedelta(days=CARRIED_DAYS))
        known = {
            day: {
                code: rate
                for code, rate in ({"USD": self.days.get(day, {}).get("USD")} | quotes).items()
                if rate is not None and (not codes or code in codes)
            }
            for day, quotes in self.others.get(provider, self.extra).items()
            if oldest <= day <= last
        }
        return self.rates(first, last, known)

    def extra_requests(self):
        return [request for request in self.requests if request.get("providers") == "BDI"]

    def rates(self, first, last, extra=None):
        known = self.days if extra is None else extra
        days = sorted(day for day in known if day <= min(last, self.published_until))
        oldest = str(date.fromisoformat(first) - timedelta(days=CARRIED_DAYS))
        # On the first day, each currency's last rate of the past two weeks, under its own date.
        carried = {code: day for day in days if oldest <= day <= first for code in known[day]}
        rows = [(day, code) for code, day in carried.items()]
        rows += [(day, code) for day in days if day > first for code in known[day]]
        rows += [(day, "EUR") for day in {day for day, _ in rows} if extra is None]
        row = '{{"date":"{}","base":"EUR","quote":"{}","rate":{}}}'.format
        cells = (row(day, code, known[day].get(code, "1.0")) for day, code in sorted(set(rows)))
        return f"[{','.join(cells)}]".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        server.requests.append(query | {"path": url.path, "agent": self.headers["User-Agent"]})
        if fault := server.faults.pop(0) if server.faults else server.lasting_fault:
            return fault(self)
        if url.path.endswith(".zip"):
            return self.reply(zipped(server.days))
        if not url.path.endswith("/v2/rates") or query.get("providers") not in (
            "ECB",
            "BDI",
            *server.others,
            *server.banks,
        ):
            return self.reply(b'{"status":404,"message":"not found"}', 404)
        first, last = date.fromisoformat(query["from"]), date.fromisoformat(query["to"])
        takes_any_range = server.takes_any_range and query["providers"] in server.banks
        if (last - first).days > 5 * 366 and not takes_any_range:
            return self.reply(b'{"status":422,"message":"date range exceeds 5 years"}', 422)
        if query["providers"] == "ECB":
            return self.reply(server.rates(query["from"], query["to"]))
        name = query["providers"]
        if fault := server.bank_faults.get(name):
            return fault(self)
        if (
            name not in server.banks
            and server.extra_faults
            and (fault := server.extra_faults.pop(0))
        ):
            return fault(self)
        codes = query["quotes"].split(",") if "quotes" in query else []
        if "XYZ" in codes:
            return self.reply(b'{"status":422,"message":"invalid currency: XYZ"}', 422)
        span = query["from"], query["to"]
        if name in server.banks:
            return self.reply(
                stand_in_banks.reply(name, server.banks[name], query["base"], codes, *span)
            )
        return self.reply(server.extra_rates(name, *span, codes))

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.refused_word and self.server.refused_word in message["message"]:
            return self.reply(b"", 400)
        if self.server.receiver_status == 200:
            self.server.messages.append(message)
        return self.reply(b"", self.server.receiver_status)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, text in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(text))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def answer(body=b"", status=200, **headers):
    return lambda handler: handler.reply(body, status, **headers)
