"""Arming through a real broker and the command line."""

import io
import json

import pytest

import edged
from edged.cli.main import main

CODE, WRONG_CODE = "83920571", "29384756"
COMMAND_TOPIC = "edged/house/command"
HOME = """
preset: residential
context:
  everything: {topic: edged/+/command}
sensors:
  door: {kind: contact, topic: house/door}
"""


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run(*arguments, code=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(code + "\n"))
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def coded_house(house, run_cli):
    house.write_text(HOME)
    assert run_cli("set-code", house, code=CODE)[0] == 0
    return house


def send_command(client, **command):
    count = len(client.get_received("edged/house/reply")) + 1
    client.publish(COMMAND_TOPIC, json.dumps(command))
    client.wait_for("edged/house/reply", count=count)
    return client.get_received("edged/house/reply")[-1].json


def get_mode(daemon):
    return daemon.get_status()["homes"]["house"]["panel"]["mode"]


def test_the_code_is_never_kept_and_a_replay_follows_the_modes(
    broker, start_daemon, coded_house, run_cli, tmp_path
):
    daemon, client = start_daemon(broker, coded_house), broker.connect_client("edged/#")
    state_option = "--state-dir", daemon.state_dir
    assert send_command(client, action="arm", mode="night", code=CODE)["ok"]
    assert not send_command(client, action="disarm", verified=True)["ok"]
    assert not send_command(client, action="disarm", code=WRONG_CODE)["ok"]
    assert not send_command(client, action=f"disarm {CODE}")["ok"]
    assert send_command(client, action="drill", alert="intruder", code=CODE)["ok"]
    assert send_command(client, action="arm", mode="home", code=int(CODE), pin=CODE)["ok"]
    daemon.stop()
    assert get_mode(daemon.start()) == "armed_home"
    status, output = run_cli("disarm", "--json", *state_option, code=CODE)
    assert (status, json.loads(output)) == (0, {"action": "disarm", "reply": "disarmed"})
    (history := tmp_path / "history.jsonl").write_text(run_cli("history", *state_option)[1])
    published = [m.text for m in client.get_received() if m.topic != COMMAND_TOPIC]
    stored = [path.read_text("latin-1") for path in daemon.state_dir.iterdir() if path.is_file()]
    texts = [*published, *stored, daemon.log, coded_house.read_text(), str(daemon.get_status())]
    assert [text for text in texts if CODE in text or WRONG_CODE in text] == []
    home, messages = edged.load_home(coded_house), edged.read_history(history)
    panels = (p.payload for p in edged.replay(home, messages) if p.topic.endswith("/panel"))
    assert [panel["mode"] for panel in panels][-3:] == ["armed_night", "armed_home", "disarmed"]


def test_guessing_over_mqtt_is_limited_and_does_not_lock_the_command_line(
    broker, start_daemon, coded_house, run_cli
):
    daemon, client = start_daemon(broker, coded_house), broker.connect_client("edged/#")
    send_command(client, action="arm", mode="night")
    for _ in range(5):
        assert (
            send_command(client, action="disarm", code=WRONG_CODE)["detail"] == "the code is wrong"
        )
    assert "too many" in send_command(client, action="disarm", code=CODE)["detail"]
    client.wait_for("edged/house/advisories/trouble")
    assert run_cli("disarm", "--state-dir", daemon.state_dir, code=CODE) == (0, "disarmed\n")


def test_a_command_waits_for_the_code_of_the_one_before(broker, start_daemon, coded_house):
    daemon, client = start_daemon(broker, coded_house), broker.connect_client("edged/#")
    send_command(client, action="arm", mode="night")
    client.publish(COMMAND_TOPIC, json.dumps({"action": "disarm", "code": CODE}), wait=False)
    client.publish(COMMAND_TOPIC, json.dumps({"action": "arm", "mode": "night"}))
    client.wait_for("edged/house/reply", count=3)
    assert get_mode(daemon) == "armed_night"


def test_a_retained_command_does_not_arm(broker, start_daemon, coded_house):
    client = broker.connect_client("edged/#")
    client.publish(COMMAND_TOPIC, json.dumps({"action": "arm", "mode": "night"}), retain=True)
    daemon = start_daemon(broker, coded_house)
    client.wait_for("edged/house/reply")
    assert get_mode(daemon) == "disarmed"
