"""Tests of the `label`, `learn` and `score` commands."""

import json

import pytest

from edged.cli.main import main
from edged.config.load import load_home
from edged.engine.times import format_time
from tests.support import ground_truth_home


@pytest.fixture
def history_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages, labels = ground_truth_home.simulate(0, 30)
    lines = [
        {"tst": message.time, "topic": message.topic, "payload": message.payload.decode()}
        for message in messages
    ]
    rows = [f"{format_time(start)},{format_time(end)},{cause}\n" for start, end, cause in labels]
    (tmp_path / "home.yaml").write_text(
        ground_truth_home.build_home_text() + "  cooking_0: {threshold: 0.5}\n"
    )
    (tmp_path / "history").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "labels.csv").write_text("start,end,cause\n" + "".join(rows))
    return ["--history", "history", "--labels", "labels.csv"]


def test_learn_writes_a_new_file_and_score_compares_it_with_the_original(
    tmp_path, history_options, capsys
):
    before = (tmp_path / "home.yaml").read_text()
    assert (
        main(["learn", "home.yaml", *history_options, "--out", "new.yaml", "--until", "2026-01-25"])
        == 0
    )
    output = capsys.readouterr().out
    assert "every: 12h -> " in output and "(95%: " in output and " windows" in output
    assert (tmp_path / "home.yaml").read_text() == before
    assert "# toast, mostly" in (tmp_path / "new.yaml").read_text()
    assert load_home("new.yaml").name == "home"

    score = ["score", "home.yaml", "new.yaml", *history_options, "--since", "2026-01-25"]
    assert main([*score, "--json"]) == 0
    old, new = (
        home["alerts"]["cooking_0"] for home in json.loads(capsys.readouterr().out)["homes"]
    )
    assert old["episodes"] == new["episodes"] >= new["caught"] > 0
    assert main(score) == 0
    assert "For a budget of one a month: threshold: " in capsys.readouterr().out


def test_learn_as_json_gives_each_change_with_its_data(history_options, capsys):
    assert main(["learn", "home.yaml", *history_options, "--json"]) == 0
    changes = {
        ".".join(change["path"]): change
        for change in json.loads(capsys.readouterr().out)["changes"]
    }
    change = changes["sensors.low_0.detects.cat_0"]
    assert change["before"] == 0.5 and change["interval"][0] < change["after"]


def test_json_keys_are_those_of_the_released_interface(tmp_path, history_options, capsys):
    home = tmp_path / "home.yaml"
    home.write_text(home.read_text().replace("3d, lasts: 1min", "300d, lasts: 10s"))
    assert main(["learn", "home.yaml", *history_options, "--json"]) == 0
    learned = json.loads(capsys.readouterr().out)
    assert main(["score", "home.yaml", *history_options, "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    alert = scored["homes"][0]["alerts"]["cooking_0"]
    point_keys = "threshold caught false_alerts false_alerts_a_day time_to_detect"
    for result, expected_keys in [
        (learned, "out days messages labels changes later notes suggestions"),
        (learned["changes"][0], "path after basis interval before"),
        (learned["later"][0], "alert readings context before after text"),
        (scored, "budget_a_day deadline homes"),
        (scored["homes"][0], "file alerts"),
        (alert, f"days episodes {point_keys} incidents suggested trade_off calibration"),
        (alert["incidents"], "opened caught false unlabelled time_to_detect"),
        (alert["suggested"], "threshold caught text"),
        (alert["trade_off"][0], point_keys),
        (alert["calibration"][0], "low high hours predicted observed"),
    ]:
        assert list(result) == expected_keys.split()


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("learn home.yaml --history history --out home.yaml", "never overwrites"),
        ("learn home.yaml --history history --out no/new.yaml", "directory no does not exist"),
        ("learn home.yaml --history missing", "missing: No such file"),
        ("learn home.yaml --history history --labels history", "no header line"),
        ("score home.yaml --history history", "add --labels"),
        ("score home.yaml --history history --labels labels.csv --budget few", "not a budget"),
        ("label fire", "real, false or a cause"),
        ("label fire real --end 2027-01-01", "--end needs --start"),
    ],
)
def test_bad_input_is_reported_with_its_cause(history_options, capsys, arguments, expected_error):
    assert main(arguments.split()) == 2
    assert expected_error in capsys.readouterr().err


def test_labels_go_into_the_daemons_store_and_are_learned_from(tmp_path, broker, start_daemon):
    home = tmp_path / "flat.yaml"
    home.write_text(
        "causes: {leak: {every: 5y}, mopping: {every: 2y}}\n"
        "sensors: {sink: {topic: sink, detects: {leak: 0.9, mopping: 0.5}}}\n"
        "alerts: {leak: {threshold: 0.1}}\n"
    )
    daemon, client = start_daemon(broker, home), broker.connect_client("edged/flat/alerts/#")
    assert "no incident" in daemon.run_cli("label", "leak", "real").stderr
    client.publish("sink", "on")
    client.wait_for("edged/flat/alerts/leak")
    assert daemon.run_cli("label", "leak", "mopping").stdout.endswith("as mopping\n")
    span = "--start", "2020-01-01T10:00Z", "--end", "2020-01-01T11:00Z"
    assert daemon.run_cli("label", "leak", "false", *span).returncode == 0
    client.publish("sink", "off")
    daemon.wait_for_messages(2)
    listed = daemon.run_cli("label", "--list").stdout.splitlines()
    assert listed[::2] == ["start,end,cause", "2020-01-01T10:00:00Z,2020-01-01T11:00:00Z,not leak"]

    learned = json.loads(daemon.run_cli("learn", home, "--json").stdout)
    assert learned["labels"] == 1
    assert ["causes", "mopping", "every"] in [change["path"] for change in learned["changes"]]
    (scored,) = json.loads(daemon.run_cli("score", home, "--json").stdout)["homes"]
    assert scored["alerts"]["leak"]["incidents"]["false"] == 1
