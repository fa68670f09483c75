"""No slip in a URL shows its password, in whichever setting it is."""

import random
import re
import socket
import sys

import duckdb
import pytest

from fx_assets.cli.app import main
from fx_assets.errors import UsageError
from fx_assets.settings import Settings, load_settings
from fx_assets.urls import require_host
from fx_assets_tests.stand_in import answer

MARKER = "Zebra7Quill"
DAY = "1999-01-04"
SEPARATORS = ":/@?&=;,# ."


def mangled(url, rng):
    """One or two separators are dropped, doubled or mistyped. The server's own address stays."""
    address = re.search(r"127\.0\.0\.1:\d+", url)[0]
    pieces = list(url.replace(address, "\0"))
    places = [n for n, piece in enumerate(pieces) if piece in SEPARATORS]
    for place in rng.sample(places, rng.choice([1, 1, 2])):
        pieces[place] = rng.choice(["", pieces[place] * 2, *rng.sample(SEPARATORS, 2)])
    return "".join(pieces).replace("\0", address)


def templates(web, postgres):
    sites = [f"http://me:{MARKER}@{web}/x", f"http://{web}?key={MARKER}", f"http://{MARKER}@{web}"]
    databases = [
        f"postgresql://me:{MARKER}@{postgres}/shop",
        f"postgresql://me@{postgres}/shop?password={MARKER}",
        f"postgresql://{postgres}/shop?sslmode=prefer&user=me&password={MARKER}",
    ]
    return {
        "FX_FRANKFURTER_URL": sites,
        "FX_ECB_URL": sites,
        "FX_NOTIFY_URLS": [f"json://me:{MARKER}@{web}/x", f"json://{web}/x?+token={MARKER}"],
        "FX_PUBLISH_URL": databases,
        "MLFLOW_TRACKING_URI": sites,
    }


@pytest.fixture
def only_our_servers(server, postgres, monkeypatch):
    """A mangled URL may name any host. None is looked up or called, but the two of this test."""
    lookup, ports = socket.getaddrinfo, {str(server.server_port), str(postgres.port)}

    def guarded(host, port, *more, **options):
        if host != "127.0.0.1" or str(port) not in ports:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return lookup(host, port, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("PGHOST", "127.0.0.1")
    monkeypatch.setenv("PGPORT", str(postgres.port))


def stored_text(folder):
    """Every file's bytes, and every row of the databases, since DuckDB compresses text."""
    for path in folder.rglob("*"):
        yield path.name
        if path.is_file():
            yield path.read_bytes().decode("latin-1")
        if path.suffix == ".duckdb":
            with duckdb.connect() as con:
                con.execute(f"ATTACH '{path}' (READ_ONLY)")
                names = "SELECT concat_ws('.', database_name, schema_name, table_name)"
                for (table,) in con.execute(f"{names} FROM duckdb_tables()").fetchall():
                    yield repr(con.execute(f"FROM {table}").fetchall())


@pytest.mark.slow
@pytest.mark.parametrize("setting", templates("", ""))
def test_a_mangled_url_leaks_nothing(
    setting, server, postgres, only_our_servers, seed_instance, tmp_path, monkeypatch, capfd, caplog
):
    urls = templates(f"127.0.0.1:{server.server_port}", f"127.0.0.1:{postgres.port}")[setting]
    source = {"FX_FRANKFURTER_URL": "frankfurter", "FX_ECB_URL": "ecb"}.get(setting, "bundled")
    line = f"fx-assets sync --source {source} --from {DAY} --to {DAY}"
    line += "" if setting == "MLFLOW_TRACKING_URI" else " --no-model"
    monkeypatch.setattr(sys, "argv", line.split())
    monkeypatch.chdir(tmp_path)
    seed_instance()
    server.lasting_fault = lambda handler: answer(
        f'{{"message":"no {handler.path}"}}'.encode(), 422
    )(handler)
    rng, codes = random.Random(setting), set()
    for _ in range(25):
        monkeypatch.setenv(setting, url := mangled(rng.choice(urls), rng))
        with pytest.raises(SystemExit) as ended:
            main()
        codes.add(ended.value.code or 0)
        shown = f"{capfd.readouterr()} {caplog.text} {server.messages}"
        assert MARKER.lower() not in shown.lower(), url
    assert len(codes) > 1, "Some are refused at once, and some only by the server."
    assert not any(MARKER.lower() in text.lower() for text in stored_text(tmp_path))


def test_a_url_in_any_setting_is_never_quoted(monkeypatch):
    urls = [url for each in templates(*["127.0.0.1:9"] * 2).values() for url in each]
    for name, field in Settings.model_fields.items():
        for url in urls:
            with monkeypatch.context() as patch:
                patch.setenv(field.validation_alias or f"FX_{name.upper()}", url)
                try:
                    shown = repr(load_settings())
                except UsageError as error:
                    shown = str(error)
            assert MARKER.lower() not in shown.lower(), (name, url)


def test_a_mangled_broker_is_refused_or_has_its_password_where_celery_hides_it(monkeypatch):
    from kombu import Connection

    def only_loopback(host, _):
        if host != "127.0.0.1":
            raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    rng, taken = random.Random(22), 0
    for _ in range(300):
        url = mangled(f"redis://{rng.choice(['', 'me'])}:{MARKER}@127.0.0.1:9/0", rng)
        monkeypatch.setenv("FX_CELERY_BROKER_URL", url)
        try:
            load_settings()
            require_host(url, "FX_CELERY_BROKER_URL")
        except UsageError as error:
            assert MARKER not in str(error)
        else:
            taken += 1
            assert MARKER.lower() not in Connection(url).as_uri().lower(), url
    assert taken
