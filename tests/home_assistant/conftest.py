from pathlib import Path

import pytest

from tests.support.broker import Daemon
from tests.support.home_assistant_server import TOKEN, HomeAssistantServer

EXAMPLE_PATH = Path(__file__).parents[2] / "config/home-assistant/cottage.yaml"
INITIAL_STATES = {
    "alarm_control_panel.house": "disarmed",
    "binary_sensor.hall_smoke": "off",
    "binary_sensor.sink_leak": "off",
    "binary_sensor.front_door": "off",
    "sensor.hall_battery": "90",
    "valve.mains": "open",
}


@pytest.fixture
def server():
    """A server that has had the entities of the example home for an hour."""
    server = HomeAssistantServer()
    for entity, state in INITIAL_STATES.items():
        server.set_state(entity, state, seconds_ago=3600)
    yield server
    server.close()


@pytest.fixture
def token_file(tmp_path):
    (path := tmp_path / "token").write_text(TOKEN + "\n")
    return path


@pytest.fixture
def options(server, token_file):
    return ["--home-assistant", server.url, "--home-assistant-token-file", str(token_file)]


@pytest.fixture
def cottage(tmp_path):
    """The example home, in which one alarm of smoke or water alerts at once."""
    alerts = "alerts:\n  leak: {backstop: 0s}\n  fire: {backstop: 0s}\n"
    (path := tmp_path / "cottage.yaml").write_text(EXAMPLE_PATH.read_text() + alerts)
    return path


@pytest.fixture
def start_without_broker(tmp_path, options):
    daemons = []

    def start(home, event="home_assistant_online"):
        daemons.append(daemon := Daemon(tmp_path / "daemon", None, home, options=options))
        daemon.start(wait=False).wait_for_event(event)
        return daemon

    yield start
    for daemon in daemons:
        daemon.kill()
        assert TOKEN not in daemon.log
