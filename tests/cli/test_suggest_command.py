"""Tests of `edged suggest`, and of the suggestions that `edged learn` prints."""

import json

import pytest

from edged.cli.main import main
from edged.config.load import load_home
from edged.engine.times import format_time
from tests.support.false_alarms import HOME, PET, build_history, build_labels

OPTIONS = ["home.yaml", "--history", "history", "--labels", "labels.csv"]


@pytest.fixture(autouse=True)
def home_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_STATE_DIR", str(tmp_path / "no-daemon"))
    lines = (
        json.dumps({"tst": time, "topic": topic, "payload": payload.decode(), "retain": retained})
        for time, topic, payload, retained in build_history(PET)
    )
    labels = build_labels(PET, "not intruder")
    rows = (f"{format_time(start)},{format_time(end)},{cause}\n" for start, end, cause in labels)
    (tmp_path / "history").write_text("\n".join(lines))
    (tmp_path / "labels.csv").write_text("start,end,cause\n" + "".join(rows))
    (tmp_path / "home.yaml").write_text(HOME)
    return tmp_path / "home.yaml"


def test_a_suggestion_is_listed_applied_and_reverted(home_path, capsys):
    assert main(["suggest", *OPTIONS]) == 0
    output = capsys.readouterr().out
    assert output.startswith("Probably a pet\n") and "pets: true" in output
    assert home_path.read_text() == HOME
    identifier = output.split("--apply ")[1].split()[0]
    assert main(["suggest", *OPTIONS, "--apply", identifier]) == 0
    assert "Reload" in capsys.readouterr().out and load_home(home_path).pets
    assert main(["suggest", *OPTIONS, "--apply", identifier]) == 2
    assert "already applied" in capsys.readouterr().err
    assert main(["suggest", *OPTIONS, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["suggestions"], result["applied"][0]["id"]) == ([], identifier)
    assert main(["suggest", "home.yaml", "--revert", identifier]) == 0
    assert home_path.read_text() == HOME


def test_learn_writes_the_suggestion_to_a_new_file(home_path, capsys):
    assert main(["learn", *OPTIONS, "--out", "learned.yaml"]) == 0
    output = capsys.readouterr().out
    assert "Probably a pet" in output and "with no entry seen" in output
    assert load_home("learned.yaml").pets and home_path.read_text() == HOME


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ([*OPTIONS, "--apply", "pet"], "no suggestion 'pet'"),
        (["home.yaml", "--revert", "pet"], "no suggestion 'pet' is applied"),
        (OPTIONS[:3], "add --labels"),
    ],
)
def test_bad_input_is_reported_with_its_cause(home_path, capsys, arguments, expected_error):
    assert main(["suggest", *arguments]) == 2
    assert expected_error in capsys.readouterr().err and home_path.read_text() == HOME


def test_a_damaged_journal_is_reported(home_path, capsys):
    home_path.with_name("home.yaml.suggestions.json").write_text("{")
    assert main(["suggest", *OPTIONS]) == 2
    assert "is not a journal of suggestions" in capsys.readouterr().err


def test_the_running_daemon_reloads_an_applied_suggestion(home_path, broker, start_daemon):
    home_path.write_text(HOME + "alerts:\n  intruder: {confirm: 0s}\n")
    daemon, client = start_daemon(broker, home_path), broker.connect_client("edged/home/alerts/#")
    assert "No incident is labelled false" in daemon.run_cli("suggest", home_path).stdout
    options = home_path, "--history", home_path.with_name("history")
    options += "--labels", home_path.with_name("labels.csv")
    (suggestion,) = json.loads(daemon.run_cli("suggest", *options, "--json").stdout)["suggestions"]
    assert "reloaded" in daemon.run_cli("suggest", *options, "--apply", suggestion["id"]).stdout
    for topic, payload in (("panel", "armed_away"), ("hall", "on"), ("lounge", "on")):
        client.publish(topic, payload)
    daemon.wait_for_messages(3)
    assert daemon.get_status()["homes"]["home"]["alerts"]["intruder"]["incident"] is None
    assert "reloaded" in daemon.run_cli("suggest", home_path, "--revert", suggestion["id"]).stdout
    client.wait_for("edged/home/alerts/intruder")
    assert "edged suggest" in daemon.run_cli("label", "intruder", "false").stderr
    assert "needs 3" in " ".join(daemon.run_cli("suggest", home_path).stdout.split())
