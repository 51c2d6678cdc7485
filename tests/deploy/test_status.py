"""`edged status`, against the real daemon."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.broker import find_free_port, wait_until

MAPLE = Path(__file__).parents[1] / "cases" / "homes" / "maple.yaml"


def get_row(text, name):
    """Return the remaining cells of the table row that starts with `name`."""
    [line] = [line for line in text.splitlines() if line.startswith(f"{name} ")]
    return " ".join(line.split()[1:])


def test_shows_an_open_alert_and_each_kind_of_sensor_error(broker, start_daemon):
    daemon, client = start_daemon(broker, MAPLE), broker.connect_client("edged/#")
    client.publish("zigbee2mqtt/Kitchen smoke", {"fumes": False})
    client.publish("shellies/flood-sink/sensor/flood", "damp\x1b]0;title\x07")
    client.publish("alarmo/state", "armed\x1b[2Jaway")
    client.publish("zigbee2mqtt/Hall smoke", {"smoke": True})
    client.publish("zigbee2mqtt/Kitchen climate", {"temperature": 70})
    client.wait_for("edged/maple/alerts/fire")
    reply = daemon.run_cli("ack", "fire", "--by", "Ann", "--json").stdout
    assert json.loads(reply)["by"] == "Ann"
    assert "Ann" in daemon.run_cli("history").stdout

    text = daemon.run_cli("status").stdout
    assert f"online at {broker.url}" in text
    assert get_row(text, "fire").endswith("5% OPEN, acknowledged")
    assert get_row(text, "intruder").endswith("quiet No sensor has a reading yet")
    assert get_row(text, "hall_smoke").startswith("alarm")
    assert get_row(text, "back_door").endswith("nothing on zigbee2mqtt/Back door")
    assert 'no smoke in the message\n  {"fumes": false}' in text
    assert "unreadable" in get_row(text, "sink")
    assert r"damp\x1b]0;title\x07" in text
    assert "\x1b" not in text
    assert json.loads(daemon.run_cli("status", "--json").stdout)["homes"]["maple"]["alerts"][
        "fire"
    ]["active"]


def test_shows_daemon_problems(start_daemon, tmp_path):
    (tmp_path / "bad.yaml").write_text("alerts: {fier: {threshold: 5%}}")
    daemon = start_daemon(
        f"mqtt://127.0.0.1:{find_free_port()}", MAPLE, tmp_path / "bad.yaml", wait=False
    )
    text = wait_until(lambda: daemon.run_cli("status").stdout, "an answer")
    assert "NOT CONNECTED" in text
    assert "bad.yaml" in text and "fier" in text
    assert not get_row(text, "fire").startswith("0% ")

    watch = daemon.run_cli("status", "--watch")
    assert (watch.returncode, "needs a terminal" in watch.stderr) == (2, True)
    daemon.stop()
    stopped = daemon.run_cli("status")
    assert (stopped.returncode, "not running" in stopped.stderr) == (2, True)


def test_many_homes_get_a_line_each_with_open_alerts_first(broker, start_daemon, tmp_path):
    for name in "abcd":
        text = MAPLE.read_text().replace("zigbee2mqtt/", f"{name}/")
        (tmp_path / f"flat_{name}.yaml").write_text(text)
    daemon, client = start_daemon(broker, tmp_path), broker.connect_client("edged/#")
    client.publish("c/Hall smoke", {"smoke": True})
    client.publish("c/Kitchen climate", {"temperature": 70})
    client.wait_for("edged/flat_c/alerts/fire")
    daemon.run_cli("bypass", "flat_d/sink", "1h")
    rows = [" ".join(line.split()) for line in daemon.run_cli("status").stdout.splitlines()[-4:-1]]
    assert rows == [
        "flat_c DEGRADED fire 2/7 No sensor has a reading yet",
        "flat_d UNPROTECTED 0/7 Sink: bypassed",
        "flat_a DEGRADED 0/7 No sensor has a reading yet",
    ]
    assert "OPEN" in get_row(daemon.run_cli("status", "--home", "flat_c").stdout, "fire")


def test_bypass_shows_until_it_is_ended(broker, start_daemon):
    daemon = start_daemon(broker, MAPLE)
    assert "bypassed for 8h" in daemon.run_cli("bypass", "sink", "8h").stdout
    text = daemon.run_cli("status").stdout
    assert get_row(text, "burst_pipe").startswith("UNPROTECTED")
    assert get_row(text, "burst_pipe").endswith("Sink: bypassed")
    assert get_row(text, "fire").endswith("No sensor has a reading yet")
    assert "bypassed for" in get_row(text, "sink")
    daemon.run_cli("bypass", "sink", "--end")
    assert "bypassed" not in daemon.run_cli("status").stdout
    for arguments, expected in [(["snik", "1h"], "'sink'"), (["sink", "60d"], "at most 30d")]:
        result = daemon.run_cli("bypass", *arguments)
        assert (result.returncode, expected in result.stderr) == (2, True)


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGHUP, None])
def test_walk_test_lists_tested_and_untested_sensors(broker, start_daemon, house, stop_signal):
    daemon, client = start_daemon(broker, house), broker.connect_client("edged/#")
    command = [sys.executable, "-m", "edged", "test", "--state-dir", daemon.state_dir]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=daemon.env, text=True
    )
    try:
        assert "Walk test started" in process.stdout.readline()
        client.publish("house/smoke", "on")
        assert "Smoke (smoke)  1/3" in next(line for line in process.stdout if "[x]" in line)
        assert "A walk test runs" in daemon.run_cli("status").stdout
        client.publish("house/smoke", "off")
        client.publish("house/attic", "off")
        wait_until(lambda: daemon.get_status()["homes"]["house"]["sensors"]["attic"]["messages"])
        if stop_signal:
            process.send_signal(stop_signal)
        else:
            daemon.run_cli("test", "--end")
        output = process.communicate(timeout=30)[0]
    finally:
        process.kill()
    assert process.returncode == 1
    assert "1 of 3 sensors" in output and "[ ] Attic (attic): not tested\n" in output
    assert "walk test" not in daemon.run_cli("status").stdout
    assert client.get_received("edged/house/alerts/#") == []


def test_walk_test_ends_once_all_sensors_are_tested_and_clear(broker, start_daemon, house):
    daemon, client = start_daemon(broker, house), broker.connect_client("edged/#")
    command = [sys.executable, "-m", "edged", "test", "--json", "--state-dir", daemon.state_dir]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=daemon.env, text=True
    )
    try:
        process.stderr.readline()
        for name in ("motion", "smoke", "attic"):
            client.publish(f"house/{name}", "on")
        assert any("3/3" in line for line in process.stderr)
        assert "A walk test runs" in daemon.run_cli("status").stdout
        for name in ("smoke", "attic"):
            client.publish(f"house/{name}", "off")
        result = json.loads(process.communicate(timeout=30)[0])
    finally:
        process.kill()
    assert (process.returncode, len(result["tested"]), result["untested"]) == (0, 3, [])
    assert client.get_received("edged/house/alerts/#") == []


@pytest.fixture
def terminal():
    master_fd, slave_fd = pty.openpty()
    yield master_fd, slave_fd
    os.close(master_fd)
    os.close(slave_fd)


def test_watching_follows_an_alert_and_survives_the_daemon(broker, start_daemon, terminal):
    daemon, client = start_daemon(broker, MAPLE), broker.connect_client()
    master_fd, slave_fd = terminal
    output = bytearray()

    def wait_for_output(text):
        def is_in_output():
            if select.select([master_fd], [], [], 0)[0]:
                output.extend(os.read(master_fd, 65536))
            return text in output

        wait_until(is_in_output, lambda: f"{text} in {output}")

    command = [sys.executable, "-m", "edged", "status", "--watch", "--state-dir", daemon.state_dir]
    env = daemon.env | {"TERM": "xterm", "LINES": "40", "COLUMNS": "100"}
    watch = subprocess.Popen(command, stdin=slave_fd, stdout=slave_fd, env=env)
    try:
        wait_for_output(b"q quits")
        client.publish("zigbee2mqtt/Hall smoke", {"smoke": True})
        client.publish("zigbee2mqtt/Kitchen climate", {"temperature": 70})
        wait_for_output(b"OPEN")
        daemon.stop()
        wait_for_output(b"trying")
        os.write(master_fd, b"q")
        assert watch.wait(30) == 0
    finally:
        watch.kill()
