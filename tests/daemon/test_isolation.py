"""A fault in one home or on the control socket affects nothing else."""

import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from pydantic import TypeAdapter

from edged.daemon.paths import open_socket_address
from edged.daemon.schemas import DaemonStatus
from tests.support.broker import wait_until
from tests.support.fault_injection import build_patched_launcher

FIRE_TOPIC = "edged/house/alerts/fire"
FAILING_METHOD_SCRIPT = """
from edged.engine.engine import Engine
original = Engine.{method}
def fail_in_one_home(engine, *arguments):
    if engine.home.name == "broken":
        raise RuntimeError("injected")
    return original(engine, *arguments)
Engine.{method} = fail_in_one_home
import edged.__main__
"""


@pytest.mark.parametrize(
    "method", ["receive", "resume", "get_retained", "get_status", "take_changes"]
)
def test_an_exception_in_one_home_stops_no_other(broker, start_daemon, house, method):
    house.with_name("broken.yaml").write_text(house.read_text())
    client = broker.connect_client(FIRE_TOPIC)
    launcher = [sys.executable, "-c", FAILING_METHOD_SCRIPT.format(method=method)]
    daemon = start_daemon(broker, house.parent, launcher=launcher)
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert "acknowledged" in daemon.send_command("ack", "fire", home="house")
    assert daemon.get_status()["homes"]["house"]["alerts"]["fire"]["acknowledged"]
    assert "home broken" in daemon.get_problems()["internal_error"]
    assert "injected" in daemon.wait_for_event("fault")["exception"]


def test_alerts_work_without_a_control_socket(broker, start_daemon, house, tmp_path):
    (tmp_path / "daemon0/state/control.sock").mkdir(parents=True)
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    assert "over MQTT" in daemon.wait_for_event("no_control_socket")["detail"]
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)


def connect_to_control_socket(stack, daemon):
    connection = stack.enter_context(socket.socket(socket.AF_UNIX))
    with open_socket_address(daemon.state_dir / "control.sock") as address:
        connection.connect(address)
    return connection


def test_incomplete_and_invalid_requests_block_no_command(broker, start_daemon, house):
    daemon = start_daemon(broker, house)
    with ExitStack() as stack:
        connections = [connect_to_control_socket(stack, daemon) for _ in range(40)]
        for connection in connections:
            connection.sendall(b"{")
        assert "drill" in daemon.send_command("drill", "fire")
        connections[0].sendall(b'"ask": "unknown"}\n')
        assert b"not a valid control request" in connections[0].recv(999)


def test_the_control_socket_recovers_from_file_descriptor_exhaustion(broker, start_daemon, house):
    daemon = start_daemon(broker, house)
    daemon.send_command("drill", "fire")  # the store is open now
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with ExitStack() as stack:
        connect_to_control_socket(stack, daemon)
        assert "open files" in daemon.wait_for_event("no_control_socket")["detail"]
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: not daemon.get_problems())


def test_status_matches_its_schema(broker, start_daemon, house):
    status = start_daemon(broker, house).get_status()
    assert TypeAdapter(DaemonStatus).validate_python(status, strict=True) == status


def test_patching_a_missing_attribute_fails():
    launcher = build_patched_launcher("edged.daemon.service.MISSING", 1)
    result = subprocess.run([*launcher, "--version"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "does not have the attribute 'MISSING'" in result.stderr
