"""`edged init` on a real Mosquitto."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from edged.cli.main import main
from edged.config.load import load_home
from tests.support.broker import find_free_port
from tests.support.zigbee_fixtures import build_device_list

DISCOVERY = Path(__file__).parents[1] / "cases" / "discovery.jsonl"


@pytest.fixture
def run_init(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options: main(["init", "--broker", broker.url, "--seconds", "0.7", *options])


@pytest.fixture
def retained_announcements(broker):
    client = broker.connect_client()
    for line in map(json.loads, DISCOVERY.read_text("utf-8").splitlines()):
        client.publish(line["topic"], line["payload"], retain=True)


def test_init_then_run_then_smoke_gives_an_alert(
    retained_announcements, run_init, broker, start_daemon, capsys
):
    assert run_init() == 0
    assert "Skipped desk_lamp" in capsys.readouterr().out
    assert main(["check", "home.yaml"]) == 0
    assert json.loads(Path("home.schema.json").read_text())["properties"]["sensors"]

    start_daemon(broker, Path("home.yaml").absolute())
    client = broker.connect_client("edged/home/alerts/#")
    # The temperature reading avoids the 60 s backstop that a single detector would need.
    client.publish("zigbee2mqtt/landing_smoke", {"smoke": True, "test": False})
    client.publish("zigbee2mqtt/kitchen_th", {"temperature": 64})
    assert "landing_smoke" in client.wait_for("edged/home/alerts/fire").json["summary"]


def test_options_answer_the_questions(retained_announcements, run_init, capsys):
    options = ["--kind", "garage_node_input_4=Smoke", "--room", "garage_node_input_4=Shed"]
    options += ["--skip", "sink_flood", "--outer", "nodeid_14_contact", "--panel", "my/panel"]
    assert run_init(*options, "--pets", "--json") == 0
    result, home = json.loads(capsys.readouterr().out), load_home("home.yaml")
    assert list(result) == ["out", "sensors", "alerts", "recipients", "skipped", "notes"]
    skipped = {"device": "sink_flood", "reason": "excluded with --skip", "possible_detector": False}
    assert skipped in result["skipped"]
    assert home.sensors["garage_node_input_4"].room == "Shed"
    assert home.sensors["nodeid_14_contact"].placement == "door"
    assert "pet" in home.sensors["hall_pir"].detects
    assert home.context["panel"].topic == ("my/panel",)


def test_init_prompts_on_a_terminal(retained_announcements, broker, tmp_path):
    master_fd, slave_fd = pty.openpty()
    os.write(master_fd, b"smok\nsmoke\nattic\nn\nyes\nmaybe\n\n")
    command = [sys.executable, "-m", "edged", "init", "--broker", broker.url, "--seconds", "0.7"]
    process = subprocess.run(command, stdin=slave_fd, cwd=tmp_path, capture_output=True, text=True)
    os.close(master_fd)
    os.close(slave_fd)
    assert "did you mean 'smoke'?" in process.stdout
    sensors = load_home(tmp_path / "home.yaml").sensors
    assert sensors["garage_node_input_4"].kind == "smoke"
    assert sensors["nodeid_9_motion"].room == "attic"
    assert sensors["nodeid_14_contact"].placement == "interior"
    assert "pet" in sensors["hall_pir"].detects
    assert "ntfy" in process.stdout
    assert load_home(tmp_path / "home.yaml").recipients == {}


def test_init_never_overwrites_and_add_to_writes_a_copy(run_init, broker, capsys):
    client, topic = broker.connect_client(), "zigbee2mqtt/bridge/devices"
    client.publish(topic, build_device_list(["Hall smoke"]), retain=True)
    assert run_init() == 0
    original_text = Path("home.yaml").read_text()
    client.publish(topic, build_device_list(["Hall smoke", "Sink leak"]), retain=True)
    assert run_init() == 2
    assert "never overwrites" in capsys.readouterr().err
    assert run_init("--add-to", "home.yaml") == 0
    assert Path("home.yaml").read_text() == original_text
    home = load_home("home.yaml.new")
    assert (home.name, list(home.sensors)) == ("home", ["hall_smoke", "sink_leak"])


def test_a_flood_of_other_announcements_hides_no_detector(run_init, broker):
    client, setting = broker.connect_client(), {"name": "Setting", "options": ["x" * 4000]}
    for n in range(5000):
        client.publish(f"homeassistant/select/a/{n}/config", setting, retain=True, wait=False)
    smoke = {"name": "Attic", "stat_t": "attic/smoke", "dev_cla": "smoke"}
    client.publish("homeassistant/binary_sensor/z/smoke/config", smoke, retain=True)
    assert run_init() == 0
    assert list(load_home("home.yaml").sensors) == ["attic"]


def test_with_nothing_found_or_no_broker_nothing_is_written(run_init, capsys):
    assert run_init() == 2
    assert "Found no sensor" in capsys.readouterr().err
    assert run_init("--broker", f"mqtt://127.0.0.1:{find_free_port()}") == 2
    assert "cannot connect" in capsys.readouterr().err
    assert not Path("home.yaml").exists()
