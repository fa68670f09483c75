"""No part of the URL of a user's model is printed or stored."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.model import uris
from fx_assets_tests.model.test_challenge import UNTIL, model  # noqa: F401

SECRET = "hush4711"
REFUSED = [
    f"http://{SECRET}@127.0.0.1:9/model",
    f"HTTP://me:{SECRET}@127.0.0.1:9/model",
    f"http:/{SECRET}@127.0.0.1:9/model",
    f"{SECRET}@127.0.0.1:9/model",
    f"http://127.0.0.1:9/model?{SECRET}",
    f"http://127.0.0.1:9/model#{SECRET}",
    f"http://127.0.0.1:9/model;key={SECRET}",
    f"models://{SECRET}@127.0.0.1:9/mine/1",
]


def files_with_the_secret(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return [path for path in files if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("uri", REFUSED)
@pytest.mark.parametrize("option", ["", "--dry-run"])
def test_a_login_or_a_query_is_refused_unquoted(fx, home, uri, option):
    result = fx(f"model challenge {UNTIL} {option}", uri, code=2)
    assert "no password or token" in result.err
    assert SECRET not in result.out + result.err
    assert not home.exists()


def test_an_at_sign_that_is_no_login_is_taken(tmp_path):
    (folder := tmp_path / "me@work").mkdir()
    for uri in ("models:/mine@best", "wasbs://models@127.0.0.1/mine", str(folder)):
        assert uris.locate(uri) == uri


def launch(instance, uri):
    config = {"ops": {"challenge": {"config": {"uri": uri, "trained_until": "2003-10-01"}}}}
    job = build_definitions().resolve_job_def("challenge_model")
    return job.execute_in_process(config, instance, raise_on_error=False)


@pytest.mark.parametrize(
    ("uri", "remedy"),
    [(REFUSED[0], "no password or token"), (f"HTTPS://127.0.0.1:9/{SECRET}/model", "env: NAME")],
)
def test_the_job_refuses_a_typed_secret_before_dagster_stores_the_run(uri, remedy):
    instance = dg.DagsterInstance.ephemeral()
    with pytest.raises(dg.DagsterConfigMappingFunctionError) as raised:
        launch(instance, uri)
    assert remedy in str(raised.value.__cause__)
    assert SECRET not in f"{raised.value} {raised.value.__cause__}"
    assert instance.get_runs() == []


@pytest.mark.slow
def test_a_secret_in_the_path_is_nowhere_whether_the_model_is_found_or_not(
    server,
    trained,
    instance,
    fx,
    model,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (tmp_path / SECRET).mkdir()
    good = model("good").rename(tmp_path / SECRET / "good").as_uri()
    faulty = model("faulty", "sigma *= np.nan").rename(tmp_path / SECRET / "faulty").as_uri()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        absent = f"http://127.0.0.1:{web.server_port}/{SECRET}/model"
        failing = [absent, faulty, f"http://127.0.0.1:{SECRET}/model", f"http://[{SECRET}/model"]
        results = [
            fx(f"model challenge {UNTIL} {option}", uri, code=0 if uri == good else 1)
            for uri in (*failing, good)
            for option in ("", "--dry-run")
        ]
        assert all("the given URL" in result.err for result in results[:-2])
        assert "The model at the given URL." in fx("model history --json").out
        assert SECRET not in str([results, server.messages])
        assert files_with_the_secret(trained) == []

        monkeypatch.setenv("MY_MODEL", absent)
        failed = launch(instance, {"env": "MY_MODEL"})
        web.shutdown()
    assert not failed.success
    assert SECRET not in str(instance.all_logs(failed.run_id))
    assert files_with_the_secret(trained) == []
