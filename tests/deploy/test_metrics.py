"""Prometheus metrics, from the real daemon."""

import socket
import sys
from pathlib import Path
from urllib.request import urlopen

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import find_free_port

MAPLE = Path(__file__).parents[1] / "cases" / "homes" / "maple.yaml"


def get_listening_addresses(daemon):
    connections = psutil.Process(daemon.process.pid).net_connections("tcp")
    return [tuple(each.laddr) for each in connections if each.status == psutil.CONN_LISTEN]


def start_fire(broker):
    client = broker.connect_client("edged/#")
    client.publish("shellies/flood-sink/sensor/flood", "damp")
    client.publish("zigbee2mqtt/Hall smoke", {"smoke": True})
    client.publish("zigbee2mqtt/Kitchen climate", {"temperature": 70})
    return client.wait_for("edged/maple/alerts/fire").json


def test_by_default_nothing_listens_and_the_library_is_not_loaded(broker, start_daemon):
    daemon = start_daemon(broker, MAPLE, launcher=[sys.executable, "-Ximporttime", "-m", "edged"])
    assert get_listening_addresses(daemon) == []
    assert "paho" in daemon.log and "prometheus" not in daemon.log


def test_metrics_are_on_loopback_and_follow_an_alert(broker, start_daemon):
    port = find_free_port()
    daemon = start_daemon(broker, MAPLE, options=["--metrics-port", port])
    assert get_listening_addresses(daemon) == [("127.0.0.1", port)]
    alert = start_fire(broker)
    daemon.run_cli("bypass", "back_door", "1h")
    with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = list(text_string_to_metric_families(response.read().decode()))
    values = {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }
    assert values["edged_online",] == values["edged_alerts_total",] == 1
    assert values["edged_alert_active", "fire", "maple"] == 1
    assert values["edged_alert_active", "intruder", "maple"] == 0
    assert values["edged_alert_posterior", "fire", "maple"] == alert["posterior"]
    assert values["edged_alert_protection", "fire", "maple"] == 2
    assert values["edged_alert_protection", "intruder", "maple"] == 1
    assert values["edged_alert_protection_reason", "intruder", "maple", "Back door: bypassed"] == 1
    assert values["edged_sensor_bypassed", "maple", "back_door"] == 1
    assert values["edged_sensor_alarm", "maple", "hall_smoke"] == 1
    assert values["edged_sensor_status", "maple", "sink", "unreadable"] == 1
    assert values["edged_sensor_unreadable_total", "maple", "sink"] == 1


def test_a_taken_port_does_not_stop_alerts(broker, start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = start_daemon(broker, MAPLE, options=["--metrics-port", taken.getsockname()[1]])
    assert "in use" in daemon.wait_for_event("no_metrics")["detail"]
    assert start_fire(broker)["reason"] == "threshold"
