import os
import shutil
import signal
import socket
import subprocess
import sys
import traceback
from dataclasses import replace
from datetime import date
from importlib.metadata import version

import pandas as pd
import pytest

from fx_assets.errors import FxError
from fx_assets.model import pictures, promotion
from fx_assets.model.challenger import judge_waiting, train_and_register
from fx_assets.model.registry import Registry, alias, attempts
from fx_assets_tests.model.markets import ecb

FIRST, LATER = date(2004, 1, 2), date(2004, 3, 1)
train = promotion.fit_before_holdout


def rates(until):
    return ecb().loc[: str(until), ["CHF", "EUR", "GBP", "JPY", "SEK", "ZAR"]]


def attempt(registry, until, stretch=1.0):
    """Bands that are too wide make a champion that is sure to lose."""

    def stretched(*arguments):
        model = train(*arguments)
        return replace(model, scale=model.scale * stretch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(promotion, "fit_before_holdout", stretched)
        # Drawing takes longer than all the rest, and test_pictures.py covers it.
        for picture in ("bands", "signals", "holdout"):
            patch.setattr(pictures, picture, lambda *_: b"")
        train_and_register(registry, rates(until), "manual")
        return judge_waiting(registry, rates(until))


def roll_back(registry, day):
    return registry.rollback(day, lambda model: model.forecast(rates(day), day))


def decisions(registry):
    return [entry.decision for entry in registry.history()]


def last_attempt(registry):
    return attempts.counted_day(registry.history())


def client(registry):
    from mlflow import MlflowClient

    return MlflowClient(registry.uri, registry.uri)


def assert_consistent(registry):
    history, champion = registry.history(), registry.champion()
    moves = [e for e in history if e.decision in ("promoted", "rolled back", "moved")]
    assert (champion.version, champion.since) == (moves[-1].challenger_version, moves[-1].as_of)
    for entry in history:
        expected = {"pending": "SCHEDULED", "abandoned": "KILLED"}.get(entry.decision, "FINISHED")
        assert client(registry).get_run(entry.run_id).info.status == expected


def python(script, *arguments, **options):
    opening = f"""
import os, signal, sys
from pathlib import Path
from fx_assets.model.registry import Registry
from fx_assets.model.challenger import judge_waiting, train_and_register
from {__name__} import FIRST, LATER, rates
registry = Registry(Path(sys.argv[1]), "USD", None)
"""
    return subprocess.Popen([sys.executable, "-c", opening + script, *arguments], **options)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a home") / "mlflow"
    registry = Registry(folder, "USD", None)
    train_and_register(registry, rates(FIRST), "first")
    assert judge_waiting(registry, rates(FIRST)).promoted
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy of it")


@pytest.fixture
def registry(folder):
    return Registry(folder, "USD", None)


@pytest.fixture(scope="module")
def weak_original(original, tmp_path_factory):
    folder = shutil.copytree(original, tmp_path_factory.mktemp("weak") / "mlflow")
    registry = Registry(folder, "USD", None)
    attempt(registry, FIRST, stretch=3)
    client(registry).set_registered_model_alias(registry.name, "production", "2")
    registry.follow_alias(FIRST)
    return folder


@pytest.fixture
def weak_folder(weak_original, tmp_path):
    """A store whose champion, version 2, loses to any sound challenger."""
    return shutil.copytree(weak_original, tmp_path / "weak")


def test_the_workflow_imports_no_slow_library_until_it_runs():
    script = "import sys, fx_assets.model.challenger; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mlflow", "sklearn", "matplotlib"} & set(imported)


def test_reading_creates_nothing(tmp_path):
    registry = Registry(tmp_path / "mlflow", "USD", None)
    assert (registry.champion(), registry.history(), last_attempt(registry)) == (None, [], None)
    with pytest.raises(FxError, match="no production model"):
        roll_back(registry, FIRST)
    with pytest.raises(FxError, match="no challenger"):
        judge_waiting(registry, rates(FIRST))
    assert list(tmp_path.iterdir()) == []


def test_a_first_attempt_is_on_record(registry, folder):
    (entry,) = registry.history()
    assert (entry.as_of, entry.trigger, entry.decision) == (FIRST, "first", "promoted")
    assert (entry.challenger_version, entry.champion_version) == (1, None)
    assert entry.scores == pytest.approx(
        promotion.judge(rates(FIRST), train(rates(FIRST)), None).scores
    )
    parameters = client(registry).get_run(entry.run_id).data.params
    assert (parameters["data_from"], parameters["data_to"]) == ("1999-01-04", "2004-01-02")
    assert len(parameters["data_hash"]) == 64
    assert entry.package_version == version("fx-assets")
    files = {path.name for path in folder.rglob("*")}
    assert {"bands.png", "signals.png", "holdout.png", "model.skops"} <= files
    assert not [name for name in files if name.endswith((".pkl", ".pickle"))]
    pd.testing.assert_frame_equal(
        registry.champion().model.forecast(rates(LATER), FIRST),
        train(rates(FIRST)).forecast(rates(LATER), FIRST),
    )
    assert Registry(folder, "EUR", None).champion() is None


def test_settling_again_changes_nothing(registry):
    again = judge_waiting(registry, rates(LATER))
    assert [again] == registry.history()
    assert again.holdout_png.startswith(b"\x89PNG")


def test_a_loser_changes_nothing_but_the_history(registry):
    assert attempt(registry, LATER, stretch=3).decision == "kept"
    aliases = client(registry).get_registered_model("fx_risk_usd").aliases
    assert {name: int(version) for name, version in aliases.items()} == {
        "production": 1,
        "challenger": 2,
    }
    assert (registry.champion().since, last_attempt(registry)) == (FIRST, LATER)


def test_an_unjudged_challenger_does_not_count_and_is_superseded(registry):
    train_and_register(registry, rates(LATER), "drift")
    assert (decisions(registry), last_attempt(registry)) == (["promoted", "pending"], FIRST)
    attempt(registry, LATER, stretch=3)
    assert decisions(registry) == ["promoted", "abandoned", "kept"]
    assert_consistent(registry)


@pytest.mark.slow
def test_rollback_undoes_one_promotion_at_a_time(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    assert attempt(registry, LATER, stretch=2).production_version == 3
    assert attempt(registry, LATER).production_version == 4
    train_and_register(registry, rates(LATER), "age")
    day = date(2004, 4, 1)
    assert [roll_back(registry, day).production_version for _ in range(3)] == [3, 2, 1]
    assert decisions(registry)[-4:] == ["abandoned", *["rolled back"] * 3]
    assert last_attempt(registry) == day
    assert judge_waiting(registry, rates(day)).production_version == 1
    with pytest.raises(FxError, match="Version 1 replaced no earlier model"):
        roll_back(registry, day)
    assert_consistent(registry)


def test_run_names_tell_winners_from_losers(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    roll_back(registry, LATER)
    assert [client(registry).get_run(a.run_id).info.run_name for a in registry.history()] == [
        "v1 promoted, 2004-01-02, first",
        "v2 lost, 2004-01-02, manual",
        "moved to v2, 2004-01-02, by hand",
        "back to v1, 2004-03-01, rollback",
    ]


def test_an_alias_moved_by_hand_is_followed_and_recorded_once(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    before = alias.production_id(weak_folder, "USD", None)
    client(registry).set_registered_model_alias(registry.name, "production", "1")
    assert before != alias.production_id(weak_folder, "USD", None) == registry.production_id()
    registry.follow_alias(LATER)
    registry.follow_alias(date(2004, 4, 1))
    assert registry.history()[-1].reason == (
        "The alias `production` was moved to version 1 in MLflow. It was on version 2."
    )
    assert last_attempt(registry) == LATER
    assert_consistent(registry)
    assert roll_back(registry, LATER).production_version == 2


def test_a_foreign_model_is_named_and_can_be_rolled_back(registry):
    client(registry).create_model_version(registry.name, "file:///elsewhere")
    client(registry).set_registered_model_alias(registry.name, "production", "2")
    for action in (registry.champion, lambda: train_and_register(registry, rates(LATER), "manual")):
        with pytest.raises(FxError, match="version 2 is not a model that fx-assets trained"):
            action()
    assert roll_back(registry, LATER).production_version == 1
    assert decisions(registry) == ["promoted", "moved", "rolled back"]
    assert_consistent(registry)


def test_a_deleted_experiment_loses_nothing(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    history, mlflow = registry.history(), client(registry)
    mlflow.delete_experiment(mlflow.get_experiment_by_name(registry.name).experiment_id)
    assert (registry.champion().version, registry.history()) == (2, history)
    assert "had been deleted in MLflow, and was restored" in roll_back(registry, LATER).reason
    assert_consistent(registry)


def test_a_renamed_experiment_is_followed_also_in_a_moved_home(weak_folder, tmp_path):
    registry = Registry(weak_folder, "USD", None)
    history, mlflow = registry.history(), client(registry)
    experiment = mlflow.get_experiment_by_name(registry.name).experiment_id
    mlflow.rename_experiment(experiment, "Treasury")
    registry = Registry(weak_folder.rename(tmp_path / "moved"), "USD", None)
    assert (registry.champion().version, registry.history()) == (2, history)
    back = roll_back(registry, LATER)
    assert back.production_version == 1
    assert client(registry).get_run(back.run_id).info.experiment_id == experiment
    assert f"/{experiment}/" in registry.runs_page()


def test_edited_tags_change_no_history(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    history, mlflow = registry.history(), client(registry)
    for entry in history:
        for tag in mlflow.get_run(entry.run_id).data.tags:
            mlflow.delete_tag(entry.run_id, tag)
        mlflow.set_tag(entry.run_id, "as_of", "last week")
    assert registry.history() == history
    assert roll_back(registry, LATER).production_version == 1


def test_rollbacks_never_go_forward(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    for number in "12":
        client(registry).set_registered_model_alias(registry.name, "production", number)
        registry.follow_alias(LATER)
    assert roll_back(registry, LATER).production_version == 1
    with pytest.raises(FxError, match="Version 1 replaced no earlier model"):
        roll_back(registry, LATER)


def test_a_deleted_champion_makes_a_first_model_due_and_can_be_rolled_back(weak_folder):
    registry = Registry(weak_folder, "USD", None)
    client(registry).delete_model_version(registry.name, "2")
    registry.follow_alias(LATER)
    assert (registry.champion(), last_attempt(registry)) == (None, None)
    assert roll_back(registry, LATER).reason == "Rolled back to version 1 on request."


@pytest.mark.parametrize("state", ["missing", "damaged"])
def test_a_champion_without_its_files_can_be_rolled_back(weak_folder, state):
    registry = Registry(weak_folder, "USD", None)
    (file,) = weak_folder.rglob(f"{registry.history()[1].run_id}/**/model.skops")
    file.unlink() if state == "missing" else file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(FxError, match=f"files of fx_risk_usd version 2 are {state}"):
        registry.champion()
    assert roll_back(registry, LATER).production_version == 1


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["artifacts", "registered model", "everything"])
def test_training_starts_again_after_a_loss(weak_folder, lost):
    registry = Registry(weak_folder, "USD", None)
    before = registry.production_id()
    if lost == "registered model":
        client(registry).delete_registered_model(registry.name)
    else:
        shutil.rmtree(weak_folder / "artifacts" if lost == "artifacts" else weak_folder)
    registry = Registry(weak_folder, "USD", None)
    with pytest.raises(FxError, match=r"`fx-assets (model train|sync)`"):
        roll_back(registry, LATER)
    assert "that of RiskMetrics" in attempt(registry, LATER).reason
    assert not attempt(registry, LATER, stretch=3).promoted
    assert registry.production_id() not in ("", before)
    with pytest.raises(FxError, match="nothing to roll back to"):
        roll_back(registry, LATER)
    assert_consistent(registry)


def test_a_copy_never_writes_into_the_original(original, registry):
    before = {path: path.stat().st_mtime_ns for path in original.rglob("*")}
    attempt(registry, LATER)
    assert {path: path.stat().st_mtime_ns for path in original.rglob("*")} == before


@pytest.mark.slow
def test_the_registered_model_stands_alone_after_a_move(registry, folder, tmp_path):
    expected = registry.champion().model.forecast(rates(LATER), LATER)
    moved = Registry(folder.rename(tmp_path / "moved"), "USD", None)
    assert moved.champion().version == 1
    per_euro = rates(LATER).assign(USD=1.0).div(rates(LATER)["EUR"], axis=0)
    rows = per_euro.reset_index().melt("as_of", var_name="currency", value_name="rate")
    rows.to_parquet(tmp_path / "rates.parquet")
    script = """
import sys
sys.modules["fx_assets"] = None
import mlflow, pandas
model = mlflow.pyfunc.load_model("models:/fx_risk_usd@production")
assert model.metadata.signature.inputs.input_names() == ["as_of", "currency", "rate"]
example = model.predict(model.input_example)
assert len(example) == 3
assert list(example) == model.metadata.signature.outputs.input_names()
model.predict(pandas.read_parquet("rates.parquet")).to_parquet("bands.parquet")
"""
    environment = os.environ | {"MLFLOW_TRACKING_URI": moved.uri}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "bands.parquet"), expected)


class Crash(BaseException):
    pass


def crashing_before_write(patch, number):
    """Nothing in the registry cleans up on the way out, so this leaves what kill -9 would."""
    from mlflow import MlflowClient

    writes = iter(range(1000))

    def guarded(write):
        def call(*arguments, **options):
            if next(writes) == number:
                raise Crash
            return write(*arguments, **options)

        return call

    for name in vars(MlflowClient).copy():
        if name.startswith(("create_", "log_", "set_", "update_")):
            patch.setattr(MlflowClient, name, guarded(getattr(MlflowClient, name)))


@pytest.mark.slow
@pytest.mark.parametrize("rollback", [False, True])
def test_a_crash_before_any_write_leaves_one_history(weak_folder, tmp_path, rollback):
    if rollback:
        attempt(Registry(weak_folder, "USD", None), FIRST)
    before, after, done = (3, 2, "rolled back") if rollback else (2, 3, "promoted")
    outcomes = set()
    for number in range(100):
        folder = shutil.copytree(weak_folder, tmp_path / str(number))
        registry = Registry(folder, "USD", None)
        with pytest.MonkeyPatch.context() as patch:
            crashing_before_write(patch, number)
            try:
                roll_back(registry, LATER) if rollback else attempt(registry, LATER)
                break
            except Crash:
                pass
        last = registry.history()[-1]
        moved = last.as_of == LATER and last.decision == done
        assert registry.champion().version == (after if moved else before)
        assert last_attempt(registry) == (LATER if moved else FIRST)
        assert client(registry).get_run(last.run_id).info.status != "RUNNING"
        if last.decision == "pending":
            assert judge_waiting(registry, rates(LATER)).promoted
            assert_consistent(registry)
        if last.as_of == LATER:
            outcomes.add(last.decision)
    assert outcomes == {"abandoned", done} | (set() if rollback else {"pending"})


def test_a_crash_just_after_the_alias_moved_is_a_promotion(weak_folder, monkeypatch):
    from mlflow import MlflowClient

    registry = Registry(weak_folder, "USD", None)
    move_alias = MlflowClient.set_registered_model_alias

    def move_and_crash(self, name, alias, version):
        move_alias(self, name, alias, version)
        if alias == "production":
            raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(MlflowClient, "set_registered_model_alias", move_and_crash)
        attempt(registry, LATER)
    assert (decisions(registry)[-1], last_attempt(registry)) == ("promoted", LATER)
    assert_consistent(registry)


@pytest.mark.slow
def test_two_runs_at_once_after_a_kill_while_the_store_was_made(tmp_path):
    folder = tmp_path / "mlflow"
    killed = python(
        """
from alembic import op
op.create_index = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
train_and_register(registry, rates(FIRST), "first")
""",
        folder,
    )
    assert killed.wait() == -signal.SIGKILL
    script = """
train_and_register(registry, rates(FIRST), "first")
assert judge_waiting(registry, rates(FIRST)).decision in ("promoted", "kept")
"""
    runs = [python(script, folder, cwd=tmp_path, stderr=subprocess.PIPE) for _ in range(2)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [(b"", 0)] * 2
    registry = Registry(folder, "USD", None)
    assert decisions(registry) in (["promoted", "kept"], ["abandoned", "promoted"])
    assert_consistent(registry)
    assert list(tmp_path.iterdir()) == [folder]


def test_an_unreachable_server_is_one_sentence_without_the_password(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        with pytest.raises(FxError) as raised:
            Registry(tmp_path, "USD", f"http://ann:secret@{address}").champion()
    assert str(raised.value) == (
        f"MLflow at {address} cannot be reached or used: check MLFLOW_TRACKING_URI."
    )
    assert raised.value.__suppress_context__


@pytest.mark.parametrize(
    "uri",
    [
        "htp://ann:hush@127.0.0.1:9",
        "http://127.0.0.1:hush",
        "http://127.0.0.1:9/?token=a@hush",
        "http://127.0.0.1:9/hush://@x",
        "postgresql://127.0.0.1:hush/db",
        "postgresql+nothing://ann:hush@127.0.0.1:9/db",
        "postgresql:ann:hush",
    ],
)
def test_a_mistyped_uri_shows_no_password(tmp_path, uri, capfd):
    with pytest.raises(FxError, match="MLFLOW_TRACKING_URI") as raised:
        Registry(tmp_path, "USD", uri).champion()
    assert "hush" not in "".join([*traceback.format_exception(raised.value), *capfd.readouterr()])
