import json
import time
from datetime import date
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

from fx_assets.errors import SourceError
from fx_assets.rates.sources import http
from fx_assets.rates.sources.frankfurter import Frankfurter, parse
from fx_assets_tests.stand_in import answer, ecb_history

DAY = date(2024, 3, 28)


def fetch(server, first=DAY, last=DAY, url=None, tries=0, timeout=5):
    source = Frankfurter(url or server.url, http.Client(0.001, timeout))
    return pd.concat(list(source.fetch(first, last, tries)))


def stall(handler):
    time.sleep(1)


def trickle(handler):
    handler.reply(b"[", Content_Length=10_000)
    for _ in range(100):
        time.sleep(0.02)
        handler.wfile.write(b" ")


def test_a_long_range_comes_in_chunks_digit_for_digit(server):
    said = fetch(server, date(2018, 1, 1), date(2024, 6, 30))
    got = {(f"{row.as_of:%Y-%m-%d}", row.currency): row.quote for row in said.itertuples()}
    days = {day: quotes for day, quotes in ecb_history().items() if "2018" < day < "2024-07"}
    assert got == {(d, c): q for d in days for c, q in (days[d] | {"EUR": "1.0"}).items()}
    assert len(got) == len(said)
    assert len(server.requests) == 7
    assert all(r["base"] == "EUR" and r["agent"].startswith("fx-assets/") for r in server.requests)


def test_earlier_rates_are_not_taken_for_an_unpublished_day(server):
    server.published_until = "2024-03-27"
    assert fetch(server).empty


def test_each_try_asks_a_question_that_no_cache_has_answered(server):
    assert [len(fetch(server, tries=n)) for n in range(3)] == [31, 31, 31]
    assert len({request["from"] for request in server.requests}) == 3


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (answer(b"<html>Bad gateway</html>", 502), "HTTP 502"),
        (answer(status=429), "HTTP 429"),
        (answer(b"<!DOCTYPE html><title>Just a moment</title>"), "a web page"),
        (answer(b'[{"date":"2024-03-28","base":"EUR","quote":"USD","rate":1.08'), "cut-off"),
        (answer(b"[]", Content_Length=500), "cut off"),
        (answer(b"not gzip", Content_Encoding="gzip"), "garbled"),
        (answer(b""), "cut-off"),
        (lambda handler: handler.connection.close(), "unreachable"),
        (stall, "timed out"),
        (trickle, "timed out"),
    ],
)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(server, fault, cause):
    server.faults = [fault]
    assert len(fetch(server, timeout=0.3)) == 31
    server.lasting_fault, server.requests = fault, []
    with pytest.raises(SourceError, match=f"{cause}.*4 tries"):
        fetch(server, timeout=0.15)
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (answer(b'{"status":422,"message":"invalid date"}', 422), "HTTP 422: invalid date"),
        (answer(status=404), "HTTP 404"),
        (answer(b'{"rates": {}}'), "not a list"),
        (answer(b'[{"date":"28/03/2024"}]'), "dated '28/03/2024'"),
        (answer(status=503, Retry_After=3600), "wait 3600 seconds"),
        (answer(b" " * (http.REPLY_LIMIT + 1)), "limit of 16 MB"),
    ],
)
def test_a_lasting_fault_is_not_retried(server, fault, cause):
    server.lasting_fault = fault
    with pytest.raises(SourceError, match=cause):
        fetch(server)
    assert len(server.requests) == 1


def test_waits_grow_are_jittered_and_obey_retry_after(server, monkeypatch):
    monkeypatch.setattr(http.time, "sleep", (waits := []).append)
    server.faults = [answer(status=503), answer(status=503), answer(status=503, Retry_After=30)]
    assert len(fetch(server)) == 31
    assert 0.001 < waits[0] <= 0.0015 < 0.002 < waits[1] <= 0.003 < 30 < waits[2] < 31


def test_redirects_are_followed_unless_they_drop_the_query_or_loop(server):
    server.faults = [lambda handler: handler.reply(b"", 301, Location="/moved" + handler.path)]
    assert len(fetch(server)) == 31
    server.faults = [answer(status=302, Location="/v2/rates"), answer(b"[]")]
    with pytest.raises(SourceError, match="without our query"):
        fetch(server)
    server.lasting_fault = lambda handler: handler.reply(b"", 302, Location=handler.path)
    with pytest.raises(SourceError, match="loop"):
        fetch(server)


def test_errors_show_no_part_of_the_url_but_its_host(server):
    server.lasting_fault = answer(b'{"message":"bad key hush3 at hush2"}', 422)
    for host in (f"127.0.0.1:{server.server_port}", "127.0.0.1:9"):
        with pytest.raises(SourceError, match=host) as caught:
            fetch(server, url=f"http://me:hush1@{host}/hush2?key=hush3")
        assert "hush" not in str(caught.value)
        assert caught.value.__context__ is None
    assert server.requests[0]["key"] == "hush3"


def recorded(samples):
    index = json.loads((samples / "frankfurter" / "INDEX.json").read_text())
    for name, entry in index.items():
        query = dict(parse_qsl(urlsplit(entry["request"]).query))
        yield name, query, entry["status"], (samples / "frankfurter" / name).read_bytes()


def test_the_stand_in_answers_as_the_recorded_server_did(server, samples):
    compared = 0
    for name, query, status, body in recorded(samples):
        first, last = query.get("from", query.get("date", "")), query.get("to", query.get("date"))
        plain = query.keys() <= {"providers", "date", "from", "to", "quotes", "base"}
        ours = plain and query.get("providers") == "ECB" and query.get("base", "EUR") == "EUR"
        if ours and status == 200 and body.startswith(b"[") and "-" in first and first <= last:
            rows = json.loads(server.rates(first, last))
            quotes = query.get("quotes", "")
            assert [r for r in rows if not quotes or r["quote"] in quotes] == json.loads(body), name
            compared += 1
    assert compared >= 12


def test_every_recorded_reply_is_read_exactly_or_refused(server, samples):
    for name, _, status, body in recorded(samples):
        server.lasting_fault = answer(body, status)
        if status == 200 and body.startswith(b"[") and name != "v2_providers.json":
            rates = [row["rate"] for row in json.loads(body)]
            assert parse(body)["quote"].astype(float).tolist() == rates
            assert set(fetch(server)["as_of"]) <= {pd.Timestamp(DAY)}
        else:
            with pytest.raises(SourceError):
                fetch(server)
