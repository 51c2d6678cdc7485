"""`edged notify`, and the recipients in `init`, `check` and `replay`."""

import json
import re
import stat
from pathlib import Path

import pytest

from edged.cli.main import main
from edged.errors import InputError
from edged.notify.apprise_sender import Destination
from edged.notify.urls import generate_ntfy_url, read_url_file

DISCOVERY = Path(__file__).parents[1] / "cases" / "discovery.jsonl"
VALVE = "actions: {valve: {alerts: fire, after: 1min, topic: valve/set, payload: 'OFF'}}"


def test_notify_test_reports_each_recipient(write_home, ntfy, smtp, webhook, capsys):
    webhook.statuses["/s3cret"] = 500
    home = write_home(
        phone=ntfy.get_url("s3cret"),
        mail=smtp.url,
        hook=webhook.get_url("/s3cret"),
        typo="jsno://s3cret",
        missing={"url_file": "missing"},
    )
    assert main(["notify", "test", str(home), "--urgency", "low"]) == 1
    output, error = capsys.readouterr()
    lines = output.splitlines()
    assert lines[0] == "phone (ntfy): accepted by the service"
    assert ["FAILED" in line for line in lines] == [False, False, True, True, True]
    assert "HTTP 500" in lines[2]
    assert "s3cret" not in output + error
    assert ntfy.wait_for("s3cret")["priority"] == 2
    assert smtp.messages[0]["X-Priority"] == "5"
    assert main(["notify", "test", str(home), "--recipient", "mail", "--json"]) == 0
    assert [result["ok"] for result in json.loads(capsys.readouterr().out)] == [True]
    assert main(["notify", "test", str(home), "--recipient", "mial"]) == 2


def test_a_message_over_the_size_limit_of_ntfy_is_shortened(ntfy):
    content = {"title": "火" * 500, "message": "火" * 3000, "urgency": "critical", "fields": {}}
    buttons = dict.fromkeys(("Acknowledge", "False alarm"), "ack " + "家" * 400)
    assert Destination(ntfy.get_url("long")).send(content | {"buttons": buttons}) is None
    assert ntfy.wait_for("long")["message"].startswith("火" * 1000)


def test_notify_history_lists_who_was_told(broker, start_daemon, write_home, webhook):
    daemon = start_daemon(broker, write_home(owner=webhook.get_url("/owner")))
    daemon.send_command("drill", "fire")
    daemon.wait_for_event("notified")
    assert daemon.run_cli("notify", "history").stdout.endswith("delivered     owner: Drill: Fire\n")
    assert "delivered" not in daemon.run_cli("history").stdout


def test_check_says_whom_each_alert_reaches(write_home, webhook, capsys):
    owner = {"url": webhook.get_url("/s3cret"), "alerts": "fire"}
    home = write_home(VALVE, owner=owner, neighbour={"url_file": "missing", "after": "3min"})
    assert main(["check", str(home), "--strict"]) == 1
    output = " ".join(capsys.readouterr().out.split())
    assert "fire tells owner (JSON), runs valve after 1min, tells neighbour after 3min." in output
    assert "alert burglar reaches nobody for 3min" in output
    assert "the URL of neighbour was not checked" in output
    assert "s3cret" not in output and webhook.requests == []
    assert main(["check", str(write_home())]) == 0
    assert "its alerts reach nobody" in capsys.readouterr().out


@pytest.mark.parametrize("options", [[], ["--validate-only"], ["--json"]])
def test_check_rejects_an_invalid_url_without_showing_it(write_home, capsys, options):
    assert main(["check", str(write_home(owner="pover://s3cret")), *options]) == 2
    output, error = capsys.readouterr()
    assert "recipients.owner: Apprise does not accept its URL" in error
    assert "s3cret" not in output + error


def test_no_analysis_shows_a_url(write_home, tmp_path, capsys):
    home, report = str(write_home(owner="json://127.0.0.1/s3cret")), tmp_path / "report.html"
    assert main(["report", home, "--out", str(report)]) == 0
    assert main(["explain", home, "smoke=alarm", "--json"]) == 0
    assert "s3cret" not in f"{capsys.readouterr()} {report.read_text()}"


def test_replay_shows_the_responses_and_sends_nothing(write_home, webhook, tmp_path, capsys):
    neighbour = {"url": webhook.get_url("/s3cret"), "after": "3min"}
    home = write_home(VALVE, owner=webhook.get_url("/s3cret"), neighbour=neighbour)
    message = {"tst": "2027-01-04T02:00:00Z", "topic": "house/smoke", "payload": "ON"}
    (history := tmp_path / "history.jsonl").write_text(json.dumps(message))
    arguments = ["replay", str(home), str(history), "--until", "2027-01-04T02:05:00Z"]
    assert main(arguments) == 0
    assert re.findall(r"T(\S+)Z  (would \w+ \w+)", capsys.readouterr().out) == [
        ("02:00:00", "would tell owner"),
        ("02:01:00", "would run valve"),
        ("02:03:00", "would tell neighbour"),
    ]
    assert main([*arguments, "--json"]) == 0
    output = capsys.readouterr().out
    assert '"$replay/actions/valve"' in output and "s3cret" not in output
    assert webhook.requests == []


def test_init_writes_a_secret_topic_only_on_request(broker, ntfy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    client = broker.connect_client()
    for line in map(json.loads, DISCOVERY.read_text("utf-8").splitlines()):
        client.publish(line["topic"], line["payload"], retain=True)
    arguments = ["init", "--broker", broker.url, "--seconds", "0.7", "--yes"]
    assert main(arguments) == 0
    assert "recipients" not in Path("home.yaml").read_text()
    assert main([*arguments, "--add-to", "home.yaml", "--ntfy", ntfy.base_url]) == 0
    (topic,) = re.findall(r"Topic: +(edged-[0-9a-f]{24})$", capsys.readouterr().out, re.M)
    assert topic not in Path("home.yaml.new").read_text()
    assert stat.S_IMODE(Path("secrets/home-owner").stat().st_mode) == 0o600
    assert Path("secrets/home-owner").read_text() == ntfy.get_url(topic) + "\n"
    assert ntfy.get_messages(topic) == []
    assert main(["notify", "test", "home.yaml.new"]) == 0
    assert ntfy.wait_for(topic)["title"] == "Test from edged (home)"


@pytest.mark.parametrize("server", ["ftp://host", "https://", "http://host:x", "https://host/a"])
def test_an_invalid_ntfy_server_is_refused(server):
    with pytest.raises(InputError, match="https://HOST"):
        generate_ntfy_url(server)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "has 0 lines"),
        (b"a://s3cret\nb://s3cret", "has 2 lines"),
        ("a://s3cret".encode("utf-16"), "not UTF-8"),
        (b"a://s3cret" * 2000, "at most"),
    ],
    ids=["empty", "two", "utf-16", "large"],
)
def test_an_unusable_url_file_gives_its_cause(tmp_path, content, expected):
    (path := tmp_path / "owner").write_bytes(content)
    with pytest.raises(InputError, match=expected) as raised:
        read_url_file(path)
    assert "s3cret" not in str(raised.value)
