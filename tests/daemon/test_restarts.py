"""State that survives a stop, a crash, a power cut and a step of the clock."""

import time

import pytest

from edged.engine.times import parse_time
from tests.support.broker import wait_until
from tests.support.fault_campaigns import FAULTS, run_campaign
from tests.support.fault_injection import build_patched_launcher

FIRE_TOPIC, BURGLAR_TOPIC = "edged/house/alerts/fire", "edged/house/alerts/burglar"


def wait_until_committed(daemon):
    wait_until(lambda: not any(daemon.get_status()[key] for key in ("unacknowledged", "outbox")))
    daemon.send_command("drill", "burglar")  # its answer waits for a commit


@pytest.mark.parametrize(
    ("fault", "protocol"), [*((fault, "5") for fault in FAULTS), ("kill", "3.1.1")]
)
def test_no_alarm_is_lost_and_no_alert_has_two_ids(tmp_path, fault, protocol):
    fault_count = {"silence": 1, "broker-restart": 2}.get(fault, 3)
    # On a loaded machine, a slow commit must not count as a stalled disk.
    launcher = build_patched_launcher(
        "edged.storage.commit_policy.BLOCKING_COMMIT_TIMEOUT_SECONDS", 2
    )
    result = run_campaign(tmp_path, fault, fault_count, protocol, launcher=launcher)
    assert result.alarm_count > 0
    assert (result.lost, result.with_multiple_ids, result.shared_ids) == ([], [], [])


def test_an_acknowledged_incident_and_the_mode_survives_a_power_cut(
    broker, start_daemon, house, faults
):
    client = broker.connect_client("edged/house/#")
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    client.publish("house/mode", "away", qos=0)
    client.publish("house/smoke", "ON")
    incident = client.wait_for(FIRE_TOPIC).json["incident"]
    wait_until_committed(daemon)
    daemon.send_command("ack", "fire")
    faults.cut_power(daemon, wall_ahead=-86_400 * 400)
    daemon.start()
    fire = daemon.get_status()["homes"]["house"]["alerts"]["fire"]
    assert (fire["incident"], fire["acknowledged"]) == (incident, True)
    client.publish("house/motion", "ON")
    client.wait_for(BURGLAR_TOPIC, lambda message: message.json["reason"] == "threshold")
    assert len(client.get_received(FIRE_TOPIC)) == 1


@pytest.mark.parametrize("retain", [False, True])
def test_smoke_that_began_while_edged_was_down_alerts_once_and_late(
    broker, start_daemon, house, retain
):
    client = broker.connect_client("edged/house/alerts/+")
    daemon = start_daemon(broker, house)
    daemon.kill()
    client.publish("house/smoke", "ON", retain=retain)
    daemon.start()
    daemon.send_command("drill", "burglar")
    client.wait_for(BURGLAR_TOPIC)
    assert [message.json["late"] for message in client.get_received(FIRE_TOPIC)] == [True]


@pytest.mark.parametrize("order", [1, -1])
def test_retained_motion_and_a_retained_disarm_raise_nothing_in_either_order(
    broker, start_daemon, house, faults, order
):
    if order < 0:  # filters are subscribed to in the order of their names
        house.write_text(house.read_text().replace("house/mode", "house/state"))
    mode = "house/mode" if order > 0 else "house/state"
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    broker.connect_client().publish(mode, "away")
    daemon.wait_for_messages(1)
    daemon.stop()
    broker.restart()
    faults.set_faults(uptime_ahead=3600, wall_ahead=3600)
    client = broker.connect_client()
    for topic, payload in [(mode, "home"), ("house/motion", "ON")][::order]:
        client.publish(topic, payload, retain=True)
    daemon.start()
    assert daemon.get_status()["homes"]["house"]["sensors"]["motion"]["reading"] == "alarm"
    assert daemon.get_status()["counters"]["alerts"] == 0


def test_a_step_of_the_clock_changes_no_posterior_and_fires_no_timer(
    broker, start_daemon, house, faults
):
    client = broker.connect_client("edged/house/alerts/+")
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    client.publish("house/smoke", "ON")
    client.publish("house/smoke", "OFF")
    first = client.wait_for(FIRE_TOPIC).json
    for count, hours in enumerate((5, -5), 1):
        faults.set_faults(wall_ahead=hours * 3600)
        daemon.wait_for_event("clock_stepped", count=count)
        fire = daemon.get_status()["homes"]["house"]["alerts"]["fire"]
        assert (fire["incident"], fire["posterior"]) == (first["incident"], first["posterior"])
    client.publish("house/attic", "ON")
    second = client.wait_for(FIRE_TOPIC, count=2).json
    assert second["reason"] == "new_evidence"
    assert parse_time(second["time"]) == pytest.approx(time.time() - 5 * 3600, abs=120)


def test_a_backstop_fires_with_no_further_message_even_across_a_crash(broker, start_daemon, house):
    house.write_text(house.read_text().replace("0.2, backstop: 60s", "0.99, backstop: 0.7s"))
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    client.publish("house/smoke", "ON")
    daemon.wait_for_messages(1)
    wait_until_committed(daemon)
    daemon.kill()
    daemon.start()
    assert client.wait_for(FIRE_TOPIC).json["reason"] == "backstop"
