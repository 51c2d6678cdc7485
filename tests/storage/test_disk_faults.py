"""No state of the disk, the log or a status client stops an alert."""

import os
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import pytest

from edged.daemon.paths import open_socket_address
from tests.support.broker import wait_until
from tests.support.fault_injection import SQLITE_FULL, SQLITE_READONLY

FIRE_TOPIC = "edged/house/alerts/fire"


@pytest.mark.parametrize(
    "fault", [{"write_error": SQLITE_FULL}, {"write_error": SQLITE_READONLY}, {"stalled": True}]
)
def test_alerts_continue_and_durability_recovers(broker, start_daemon, house, faults, fault):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, options=["--protocol", "3.1.1"], launcher=faults.launcher)
    daemon.send_command("drill", "burglar")
    faults.set_faults(**fault)
    for number in range(60):  # three times what the broker sends unacknowledged
        client.publish("house/mode", ("home", "away")[number % 2])
    client.publish("house/smoke", "ON")
    incident = client.wait_for(FIRE_TOPIC).json["incident"]
    wait_until(lambda: "durability_lost" in daemon.get_problems())

    faults.set_faults(**dict.fromkeys(fault, 0))
    wait_until(lambda: daemon.get_status()["durable"])
    daemon.send_command("ack", "fire")
    faults.cut_power(daemon)
    home = daemon.start().get_status()["homes"]["house"]
    assert home["alerts"]["fire"]["incident"] == incident
    assert home["context"]["mode"]["value"] == "away"


def test_an_alarm_is_not_acknowledged_before_it_is_synced(broker, start_daemon, house, faults):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    daemon.send_command("drill", "burglar")
    faults.set_faults(stalled=True)
    client.publish("house/smoke", "ON")
    first = client.wait_for(FIRE_TOPIC).json
    faults.cut_power(daemon)
    faults.set_faults(stalled=False)
    daemon.start()
    assert client.wait_for(FIRE_TOPIC, count=2).json["id"] == first["id"]


def test_no_id_is_used_twice_after_durability_was_lost(broker, start_daemon, house, faults):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    daemon.stop()
    faults.set_faults(write_error=SQLITE_FULL)
    for sensor in ("smoke", "attic"):
        daemon.start().wait_for_event("durability_lost")
        client.publish(f"house/{sensor}", "ON")
        client.wait_for(FIRE_TOPIC, lambda message, name=sensor: name in message.json["summary"])
        daemon.stop()
    assert len({message.json["id"] for message in client.messages}) == 2


def test_a_state_directory_that_cannot_be_made_stops_no_alert(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, options=["--state-dir", house / "state"])
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    daemon.wait_for_event("durability_lost")


@pytest.mark.parametrize("damage", ["file", "row"])
def test_a_corrupt_store_is_quarantined(broker, start_daemon, house, damage):
    daemon = start_daemon(broker, house)
    daemon.stop()
    store = daemon.state_dir / "edged.db"
    if damage == "file":
        store.write_bytes(b"not a database" * 500)
    else:
        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE changes SET packed = substr(packed, 1, 30)")
    damaged = store.read_bytes()
    client = broker.connect_client(FIRE_TOPIC)
    daemon.start()
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert "kept as" in daemon.get_problems()["store_corrupt"]
    assert damaged in [file.read_bytes() for file in daemon.state_dir.glob("*.corrupt-*")]
    assert daemon.get_status()["durable"]


def test_a_stalled_log_and_stalled_status_clients_block_nothing(broker, start_daemon, house):
    client = broker.connect_client("edged/#")
    daemon = start_daemon(broker, house)
    daemon.stop()
    read_fd, log = os.pipe()
    os.write(log, b"." * 65_536)  # now it is full
    command = [*daemon.launcher, "run", *daemon.arguments]
    daemon.process = subprocess.Popen(command, stderr=log, env=daemon.env)
    client.wait_for("edged/status", lambda message: message.text == "online", count=2)
    with ExitStack() as stack, open_socket_address(daemon.state_dir / "control.sock") as address:
        for _ in range(30):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(address)
        client.publish("house/smoke", "ON")
        client.wait_for(FIRE_TOPIC)
    assert daemon.stop() == 0
    os.close(read_fd)
    os.close(log)


def test_reports_that_change_nothing_write_nothing(broker, start_daemon, house):
    client = broker.connect_client()
    daemon = start_daemon(broker, house)
    client.publish("house/motion", "ON")
    daemon.wait_for_messages(1)
    history = daemon.run_cli("history").stdout
    files = list(daemon.state_dir.glob("edged.db*"))
    before = [file.read_bytes() for file in files if "shm" not in file.name]
    for _ in range(100):
        client.publish("house/motion", "ON")
    daemon.wait_for_messages(101)
    assert daemon.run_cli("history").stdout == history
    assert [file.read_bytes() for file in files if "shm" not in file.name] == before
