"""Normal operation: alerts, commands, reloads and systemd."""

import json
import socket
from pathlib import Path

import pytest

from tests.support.broker import DEFAULT_TIMEOUT_SECONDS, find_free_port, wait_until

SMOKE = (Path(__file__).parents[1] / "cases/homes/smoke.yaml").read_text()
FIRE_TOPIC = "edged/house/alerts/fire"


def get_retained_messages(broker, topic_filter):
    client = broker.connect_client(topic_filter, "end")
    client.publish("end", "")
    client.wait_for("end")
    return {message.topic: message for message in client.messages if message.retain}


def test_a_subscriber_sees_the_exact_posterior_only_from_the_threshold_up(
    broker, start_daemon, tmp_path, protocol
):
    for name, threshold in (("low", "0.0197"), ("high", "0.0198")):
        home = SMOKE.replace("threshold: 0.01", f"threshold: {threshold}")
        (tmp_path / f"{name}.yaml").write_text(home)
    client = broker.connect_client("edged/#")
    start_daemon(broker, tmp_path, options=protocol)
    client.publish("home/detector", "ON")
    state = client.wait_for("edged/high/state/fire", lambda m: m.json["posterior"] > 0.01)
    (alert,) = client.get_received("edged/+/alerts/+")
    assert alert.topic == "edged/low/alerts/fire"
    assert alert.json["posterior"] == pytest.approx(0.0197676, abs=5e-8)
    assert alert.json["late"] is False
    assert state.json["posterior"] == alert.json["posterior"]
    assert state.json["active"] is False


def test_status_is_online_and_then_offline_however_it_ends(broker, start_daemon, house):
    client = broker.connect_client("edged/status")
    daemon = start_daemon(broker, house)
    assert daemon.stop() == 0
    daemon.start().kill()
    client.wait_for("edged/status", count=4)
    assert [message.text for message in client.messages] == ["online", "offline"] * 2
    assert get_retained_messages(broker, "edged/status")["edged/status"].text == "offline"


def test_commands_act_on_the_running_daemon_and_its_history_replays(
    broker, start_daemon, house, tmp_path
):
    client = broker.connect_client("edged/house/#")
    daemon = start_daemon(broker, house)
    assert "drill of fire sent" in daemon.run_cli("drill", "fire").stdout
    client.publish("house/smoke", "ON")
    alert = client.wait_for(FIRE_TOPIC, count=2).json
    assert [each.json["reason"] for each in client.get_received(FIRE_TOPIC)] == [
        "drill",
        "threshold",
    ]

    assert (
        "acknowledged" in json.loads(daemon.run_cli("ack", "house/fire", "--json").stdout)["reply"]
    )
    assert "2" in daemon.run_cli("silence", "fire", "2min").stdout
    client.wait_for("+/+/state/fire", lambda m: m.json["acknowledged"] and m.json["silenced"])
    for arguments, reason in (
        (("resolve", "fire"), "still sounding"),
        (("ack", "fier"), "'fire'?"),
    ):
        refused = daemon.run_cli(*arguments)
        assert (refused.returncode, reason in refused.stderr) == (2, True)
    client.publish("house/smoke", "OFF")
    daemon.wait_for_messages(2)
    assert "resolved" in daemon.run_cli("resolve", "fire").stdout

    assert alert["summary"] in daemon.run_cli("history", "--alerts", "--since", "1h").stdout
    (history := tmp_path / "history.jsonl").write_text(daemon.run_cli("history").stdout)
    daemon.stop()
    assert "not running" in daemon.run_cli("ack", "fire").stderr
    assert daemon.run_cli("history").stdout == history.read_text()

    from edged.analysis.history import read_history
    from edged.analysis.replay import replay
    from edged.config.load import load_home

    replayed = [
        p.payload for p in replay(load_home(house), read_history(history)) if p.topic == FIRE_TOPIC
    ]
    assert [each["reason"] for each in replayed] == ["drill", "threshold"]
    assert replayed[1]["posterior"] == alert["posterior"]


def test_a_retained_command_is_refused_and_a_live_one_executed(broker, start_daemon, house):
    client = broker.connect_client("edged/house/reply", FIRE_TOPIC)
    drill = {"action": "drill", "alert": "fire"}
    client.publish("edged/house/command", drill, retain=True)
    start_daemon(broker, house)
    assert client.wait_for("edged/house/reply").json["ok"] is False
    client.publish("edged/house/command", drill)
    assert client.wait_for("edged/house/reply", count=2).json["ok"] is True
    assert len(client.get_received(FIRE_TOPIC)) == 1


def test_a_reload_keeps_the_incident_and_a_bad_file_changes_nothing(broker, start_daemon, house):
    client = broker.connect_client("edged/#", "homeassistant/#")
    daemon = start_daemon(broker, house.parent)
    client.publish("house/smoke", "ON")
    first = client.wait_for(FIRE_TOPIC).json

    text = house.read_text().replace("  burglar: {threshold: 0.2}\n", "")
    house.write_text(text.replace("house/attic", "house/loft"))
    daemon.reload()
    daemon.wait_for_event("reloaded")
    client.wait_for("edged/house/state/burglar", lambda message: not message.payload)
    removal = client.wait_for("homeassistant/#", count=2).json["components"]
    assert removal["active-burglar"] == {"platform": "binary_sensor"}
    assert "active-burglar" not in client.wait_for("homeassistant/#", count=3).json["components"]

    house.write_text(text.replace("{fire: 0.9}", "{fier: 0.9}"))
    daemon.reload()
    daemon.wait_for_event("reloaded", count=2)
    assert "did you mean 'fire'" in daemon.get_problems()["bad_home"]
    client.publish("house/loft", "ON")
    second = client.wait_for(FIRE_TOPIC, count=2).json
    assert (second["reason"], second["incident"]) == ("new_evidence", first["incident"])
    assert second["id"] != first["id"]


def test_a_home_that_is_removed_leaves_nothing_retained(broker, start_daemon, house):
    (other := house.with_name("other.yaml")).write_text(SMOKE)
    daemon = start_daemon(broker, house.parent)
    client = broker.connect_client("edged/other/latest/fire")
    client.publish("home/detector", "ON")
    client.wait_for("edged/other/latest/fire")
    wait_until(
        lambda: (
            daemon.get_status()["counters"]["commits"]
            and get_retained_messages(broker, "edged/status")
        )
    )
    assert sum("other" in topic for topic in get_retained_messages(broker, "#")) == 5
    daemon.stop()
    other.unlink()
    daemon.start()
    wait_until(lambda: not any("other" in topic for topic in get_retained_messages(broker, "#")))


def test_one_bad_home_is_reported_and_the_others_run(broker, start_daemon, house):
    (bad := house.with_name("bad.yaml")).write_text("causes: [")
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house.parent)
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert "NOT being watched" in daemon.get_events("bad_home")[0]["detail"]

    alone = start_daemon(broker, bad, wait=False)
    assert alone.process.wait(DEFAULT_TIMEOUT_SECONDS) == 2
    assert "bad.yaml:" in alone.log
    assert "Traceback" not in alone.log


def test_two_daemons_split_a_set_of_homes(broker, start_daemon, tmp_path):
    daemons = {}
    for half in ("east", "west"):
        (directory := tmp_path / half).mkdir()
        for name in (f"{half}1", f"{half}2"):
            (directory / f"{name}.yaml").write_text(SMOKE.replace("home/", f"{name}/"))
        daemons[half] = start_daemon(broker, directory, options=["--prefix", f"edged/{half}"])
    client = broker.connect_client("edged/+/+/alerts/+")
    daemons["west"].kill()
    for name in ("west1", "west2", "east1", "east2"):
        client.publish(f"{name}/detector", "ON")
    client.wait_for("#", count=2)
    daemons["west"].start()
    client.wait_for("#", count=4)
    assert [m.json["home"] for m in client.messages] == ["east1", "east2", "west1", "west2"]
    assert daemons["east"].get_status()["counters"]["messages"] == 2
    assert daemons["east"].get_problems() == daemons["west"].get_problems() == {}


def test_a_second_daemon_may_not_use_the_same_state(broker, start_daemon, house):
    second = start_daemon(broker, house).run_cli("run", house, "--broker", broker.url)
    assert (second.returncode, "another edged" in second.stderr) == (2, True)


def test_systemd_is_ready_without_a_broker_and_receives_watchdog_pings(start_daemon, house):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0edged-test-{(port := find_free_port())}")
        systemd.settimeout(DEFAULT_TIMEOUT_SECONDS)
        env = {"NOTIFY_SOCKET": f"@edged-test-{port}", "WATCHDOG_USEC": "100000"}
        start_daemon(f"mqtt://127.0.0.1:{port}", house, env=env, wait=False)
        notifications = [systemd.recv(999)]
        while notifications.count(b"WATCHDOG=1") < 3 or not any(
            b"cannot connect" in h for h in notifications
        ):
            notifications.append(systemd.recv(999))
    assert notifications[0] == b"READY=1"
