"""Brokers that restart, refuse, limit and flood."""

import json
import re
import signal
import time

import pytest
from jsonschema import Draft202012Validator
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edged.interop.json_schema import build_alert_schema
from edged.mqtt.alert_encoding import shorten_alert
from edged.storage.database import read_snapshot
from tests.support.broker import wait_until
from tests.support.fault_injection import build_patched_launcher

FIRE_TOPIC = "edged/house/alerts/fire"


def start_broker_with_acl(start_broker, tmp_path, *rules):
    (tmp_path / "acl").write_text("\n".join([*rules, "user tester", "topic #"]) + "\n")
    return start_broker(f"acl_file {tmp_path}/acl")


def test_after_a_restart_that_loses_the_session_it_reports_session_lost_and_alerts(
    broker, start_daemon, house, protocol
):
    daemon = start_daemon(broker, house, options=protocol)
    broker.restart()
    daemon.wait_for_event("online", count=2)
    client = broker.connect_client("edged/house/#")
    assert client.wait_for("edged/house/state/fire").json["active"] is False
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert list(daemon.get_problems()) == ["session_lost"]


def test_an_alert_waits_on_the_disk_until_the_broker_takes_it(start_broker, start_daemon, house):
    broker = start_broker("persistence true")
    subscriber = broker.connect_client(FIRE_TOPIC, client_id="subscriber")
    daemon = start_daemon(broker, house)
    broker.stop()
    daemon.wait_for_event("disconnected")
    daemon.send_command("drill", "fire")
    daemon.kill()
    broker.start()
    daemon.start()
    assert subscriber.wait_for(FIRE_TOPIC).json["late"] is True


def test_a_poison_message_blocks_nothing(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    poison = Properties(PacketTypes.PUBLISH)
    poison.UserProperty = "note", "\ufeff" * 100
    sender = broker.connect_client(v5=True)
    sender.publish("house/motion", "OFF", properties=poison)
    sender.publish("house/smoke", "ON", properties=poison)
    client.wait_for(FIRE_TOPIC)
    assert daemon.get_status()["counters"]["connections"] == 1


def test_an_acknowledgement_never_reaches_a_later_connection(
    start_broker, start_daemon, house, faults
):
    broker = start_broker("log_type all")
    daemon = start_daemon(broker, house, options=["--client-id", "e"], launcher=faults.launcher)
    daemon.send_command("drill", "fire")
    faults.set_faults(stalled=True)
    client = broker.connect_client()
    for payload in ("ON", "OFF", "ON"):
        client.publish("house/smoke", payload)
    daemon.wait_for_messages(3)
    assert daemon.get_status()["unacknowledged"] >= 3 or not daemon.get_status()["durable"]
    broker.stop()
    before = len(broker.log)
    broker.start()
    daemon.wait_for_event("online", count=2)
    faults.set_faults(stalled=False)
    daemon.stop()
    sent = re.findall(r"Sending PUBLISH to e \(.*m(\d+),", broker.log[before:])
    assert sent
    assert re.findall(r"Received PUBACK from e \(Mid: (\d+)", broker.log[before:]) == sent


@pytest.mark.parametrize(
    ("limit", "options"),
    [
        ("max_packet_size", ["--protocol", "5"]),  # announced in the CONNACK
        ("max_packet_size", ["--protocol", "3.1.1", "--max-packet-size", 450]),
        ("message_size_limit", ["--max-packet-size", 450]),
    ],
)
def test_an_oversize_alert_is_shortened_and_blocks_no_other(
    start_broker, start_daemon, house, limit, options
):
    broker = start_broker(f"{limit} 450")
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, options=options)
    client.publish("house/smoke", "ON")
    client.publish("house/attic", "ON")
    second = client.wait_for(FIRE_TOPIC, lambda m: m.json["reason"] == "new_evidence").json
    assert client.wait_for(FIRE_TOPIC).json["reason"] == "threshold"
    assert second["shortened"] is True
    assert second["title"]
    assert "sounding" in second["message"]
    assert "max_packet_size" in daemon.get_problems()["size_limit"]


def test_an_alert_matches_its_schema_at_every_size_limit(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC)
    start_daemon(broker, house)
    client.publish("house/smoke", "ON")
    alert, validator = client.wait_for(FIRE_TOPIC), Draft202012Validator(build_alert_schema())
    for max_bytes in range(150, 900, 25):
        payload = shorten_alert(alert.payload, max_bytes)
        assert len(payload) <= max_bytes
        validator.validate(json.loads(payload))
    assert not validator.is_valid({k: v for k, v in alert.json.items() if k != "summary"})


@pytest.mark.parametrize(
    ("limit", "problem"), [("max_packet_size", "client_id_in_use"), ("message_size_limit", "deaf")]
)
def test_reports_a_size_limit_that_the_broker_does_not_announce(
    start_broker, start_daemon, house, limit, problem
):
    options = ["--protocol", "3.1.1"]
    daemon = start_daemon(start_broker(f"{limit} 450"), house, options=options, wait=False)
    assert "--max-packet-size" in daemon.wait_for_event(problem)["detail"]


def test_reports_when_the_acl_refuses_discovery(start_broker, start_daemon, house, tmp_path):
    broker = start_broker_with_acl(start_broker, tmp_path, "topic read #", "topic edged/#")
    daemon = start_daemon(broker, house)
    assert "under homeassistant/" in daemon.wait_for_event("publish_refused")["detail"]


def test_reports_when_another_daemon_has_its_prefix(broker, start_daemon, house):
    first = start_daemon(broker, house)
    start_daemon(broker, house)
    assert "--prefix" in first.wait_for_event("prefix_in_use")["detail"]


def test_a_full_outbox_drops_the_oldest_alerts(broker, start_daemon, house):
    launcher = build_patched_launcher("edged.mqtt.outbox.MAX_ALERT_COUNT", 2)
    daemon = start_daemon(broker, house, launcher=launcher)
    broker.stop()
    daemon.wait_for_event("disconnected")
    for alert in ("burglar", "fire", "fire"):
        daemon.send_command("drill", alert)
    assert "oldest were dropped" in daemon.get_problems()["outbox_full"]
    assert daemon.get_status()["counters"]["dropped_alerts"] == 1
    stored = read_snapshot(daemon.state_dir / "edged.db").outbox
    assert [row.topic for row in stored] == [FIRE_TOPIC] * 2


def test_bad_payloads_are_counted_and_huge_ones_take_no_memory(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    before = daemon.get_memory_mib("VmHWM")
    for payload in (b"x" * 30_000_000, b"[" * 100_000, *[b"\xff\xfe\x00"] * 50):
        client.publish("house/smoke", payload)
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert daemon.get_status()["homes"]["house"]["sensors"]["smoke"]["unreadable"] == 51
    assert daemon.get_memory_mib("VmHWM") - before < 15
    daemon.stop()
    assert len(daemon.get_events("unreadable payload")) == 1


@pytest.mark.parametrize(("backlog", "thinned"), [(False, True), (True, False)])
def test_a_flood_is_thinned_but_no_backlog(start_broker, start_daemon, house, backlog, thinned):
    broker = start_broker("max_queued_messages 100000", "set_tcp_nodelay true")
    client = broker.connect_client(FIRE_TOPIC)
    launcher = build_patched_launcher("edged.daemon.rate_limiter.MAX_CHANGES_PER_SECOND", 20)
    daemon = start_daemon(broker, house, launcher=launcher, options=["--keepalive", 60])

    def get_motion_reading():
        return daemon.get_status()["homes"]["house"]["sensors"]["motion"]["reading"]

    daemon.process.send_signal(signal.SIGKILL if backlog else signal.SIGSTOP)
    for number in range(501):
        client.publish("house/motion", ("ON", "OFF")[number % 2], wait=False)
    client.publish("house/smoke", "ON")
    daemon.process.send_signal(signal.SIGCONT)
    if backlog:
        daemon.kill()
        daemon.start()
    client.wait_for(FIRE_TOPIC)
    daemon.send_command("drill", "burglar")
    # The smoke alarm may overtake the flood, whose last payloads are released on a timer.
    daemon.wait_for_messages(501)
    assert (daemon.get_status()["counters"]["thinned"] > 0) == thinned
    wait_until(lambda: get_motion_reading() == "alarm")


@pytest.mark.parametrize("window_size", [1, 20])
def test_changes_that_wait_for_a_commit_never_fill_the_brokers_window(
    start_broker, start_daemon, house, protocol, window_size
):
    broker = start_broker(f"max_inflight_messages {window_size}")
    client = broker.connect_client(FIRE_TOPIC)
    launcher = build_patched_launcher("edged.storage.commit_policy.ROUTINE_DELAY_SECONDS", 600)
    start_daemon(broker, house, options=protocol, launcher=launcher)
    for number in range(30):
        client.publish("house/motion", ("ON", "OFF")[number % 2])
        time.sleep(0.002)
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)


def test_reports_when_the_acl_blocks_the_probe(start_broker, start_daemon, house, tmp_path):
    daemon = start_daemon(
        start_broker_with_acl(start_broker, tmp_path, "topic write edged/#"), house
    )
    assert "ACL" in daemon.get_problems()["deaf"]


def test_reports_when_the_acl_hides_only_the_sensors(start_broker, start_daemon, house, tmp_path):
    broker = start_broker_with_acl(start_broker, tmp_path, "topic edged/#", "topic homeassistant/#")
    daemon = start_daemon(
        broker,
        house,
        launcher=build_patched_launcher("edged.daemon.service.NOTHING_HEARD_SECONDS", 0),
    )
    broker.connect_client(username="tester").publish("house/smoke", "OFF")
    assert "ACL" in daemon.wait_for_event("nothing_heard")["detail"]


def test_a_refused_alert_is_kept(start_broker, start_daemon, house, tmp_path):
    broker = start_broker_with_acl(
        start_broker, tmp_path, "topic read #", "topic write edged/probe"
    )
    daemon = start_daemon(broker, house)
    broker.connect_client(username="tester").publish("house/smoke", "ON")
    assert "Not authorized" in daemon.wait_for_event("alerts_refused")["detail"]
    assert daemon.get_status()["outbox"] == 1


@pytest.mark.parametrize(
    ("settings", "expected_problems"),
    [
        (["max_qos 0"], {"subscription_downgraded"}),
        (["retain_available false"], {"retain_unavailable"}),
        (
            ["max_qos 0", "retain_available false"],
            {"subscription_downgraded", "retain_unavailable"},
        ),
    ],
)
def test_runs_on_a_broker_without_qos_1_or_retain_and_reports_it(
    start_broker, start_daemon, house, protocol, settings, expected_problems
):
    broker = start_broker(*settings)
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house, options=protocol)
    client.publish("house/smoke", "ON", qos=0)
    client.wait_for(FIRE_TOPIC)
    assert daemon.get_problems().keys() == expected_problems
    wait_until(lambda: daemon.get_status()["outbox"] == 0)


def test_reports_when_another_client_has_its_id(broker, start_daemon, house):
    daemon = start_daemon(broker, house, options=["--client-id", "twin"])
    start_daemon(broker, house, options=["--client-id", "twin"], wait=False)
    assert "--client-id" in daemon.wait_for_event("client_id_in_use")["detail"]


def test_overlapping_filters_give_one_copy_and_dropped_ones_are_unsubscribed(
    broker, start_daemon, house
):
    text = house.read_text()
    house.write_text(text.replace("topic: house/attic", "topic: [house/attic, '+/smoke']"))
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    client.publish("house/smoke", "OFF")
    client.publish("house/attic", "ON")
    client.wait_for(FIRE_TOPIC)
    assert daemon.get_status()["counters"]["messages"] == 2
    daemon.stop()
    house.write_text(text)
    daemon.start()
    client.publish("shed/smoke", "ON")
    client.publish("house/smoke", "ON")
    wait_until(lambda: daemon.get_status()["counters"]["alerts"])
    assert daemon.get_status()["counters"]["messages"] == 1
