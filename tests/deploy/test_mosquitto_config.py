"""The shipped Mosquitto settings and ACL, on a real Mosquitto."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.broker import Broker, wait_until

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config" / "mosquitto"
DEVICES = ["kitchen-smoke", "zigbee2mqtt", "zwave", "frigate"]
ACCOUNTS = [*DEVICES, "edged", "homeassistant", "owner", "notifier"]
PASSWORD = "only for this test"
COMMAND = "edged/maple/command"
DAEMON_TOPICS = [
    "edged/status",
    "edged/maple/alerts/fire",
    "edged/maple/state/fire",
    "edged/maple/health/hall_smoke",
    "edged/maple/reply",
    "edged/maple/advisories/trouble",
    "edged/maple/latest/fire",
    "edged/maple/protection",
]


@pytest.fixture
def secured_broker(tmp_path):
    """Mosquitto with both shipped files, moved from /etc/mosquitto and onto loopback."""
    passwords = tmp_path / "passwords"
    passwords.write_text("".join(f"{account}:{PASSWORD}\n" for account in ACCOUNTS))
    passwords.chmod(0o600)
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    shutil.copy(CONFIG_DIRECTORY / "edged.acl", tmp_path)
    text = (CONFIG_DIRECTORY / "durable.conf").read_text() + (
        CONFIG_DIRECTORY / "secure.conf"
    ).read_text()
    lines = text.replace("/etc/mosquitto", str(tmp_path)).splitlines()
    with Broker(tmp_path, *(line for line in lines if not line.startswith("listener"))) as broker:
        yield broker


def connect(broker, account, *filters, **options):
    return broker.connect_client(*filters, username=account, password=PASSWORD, **options)


def get_delivered_topics(broker, account, topics):
    """Return the `topics` to which the broker lets `account` publish."""
    observer = connect(broker, "owner", "#")
    sender = connect(broker, account)
    for topic in topics:
        sender.publish(topic, "on")
    sender.publish(f"{account}/done", "")
    observer.wait_for(f"{account}/done")
    return [message.topic for message in observer.messages[:-1]]


@pytest.mark.parametrize("account", [*DEVICES, "notifier"])
def test_a_device_can_neither_command_nor_forge(secured_broker, account):
    discovery = "homeassistant/device/edged_maple/config"
    assert get_delivered_topics(secured_broker, account, [COMMAND, discovery, *DAEMON_TOPICS]) == []


@pytest.mark.parametrize("account", ["homeassistant", "owner"])
def test_people_can_command_but_not_forge(secured_broker, account):
    assert get_delivered_topics(secured_broker, account, [COMMAND, *DAEMON_TOPICS]) == [COMMAND]


def test_a_device_publishes_only_its_own_topics(secured_broker):
    own = [
        "kitchen-smoke/binary_sensor/smoke/state",
        "shellies/kitchen-smoke/sensor/smoke",
        "tele/kitchen-smoke/SENSOR",
        "homeassistant/binary_sensor/kitchen-smoke/smoke/config",
    ]
    others = ["zigbee2mqtt/Hall smoke", "shellies/sink/sensor/flood", "alarmo/state"]
    assert get_delivered_topics(secured_broker, "kitchen-smoke", others + own) == own


def test_a_device_cannot_read_alerts(secured_broker):
    device = connect(secured_broker, "kitchen-smoke", "#")
    notifier = connect(secured_broker, "notifier", "edged/#")
    connect(secured_broker, "edged").publish("edged/maple/alerts/fire", "{}")
    notifier.wait_for("edged/maple/alerts/fire")
    device.publish("kitchen-smoke/done", "")
    device.wait_for("kitchen-smoke/done")
    assert device.get_received("edged/#") == []


def test_a_client_without_an_account_is_refused(secured_broker):
    command = [
        "mosquitto_pub",
        "-h",
        "127.0.0.1",
        "-p",
        str(secured_broker.port),
        "-t",
        COMMAND,
        "-n",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "not authorised" in result.stderr


def test_a_long_qos0_backlog_survives_a_broker_restart(secured_broker):
    connect(secured_broker, "edged", "zigbee2mqtt/#", client_id="away").close()
    bridge = connect(secured_broker, "zigbee2mqtt")
    for number in range(1500):
        bridge.publish("zigbee2mqtt/Hall smoke", str(number), qos=0, wait=False)
    bridge.publish("zigbee2mqtt/Hall smoke", "1500")
    secured_broker.restart()
    reconnected = connect(secured_broker, "edged", client_id="away")
    wait_until(lambda: len(reconnected.messages) > 1500, "the backlog")
    assert [int(message.text) for message in reconnected.messages] == list(range(1501))


def test_the_daemon_and_its_buttons_work_under_the_acl(secured_broker, start_daemon):
    maple = Path(__file__).parents[1] / "cases" / "homes" / "maple.yaml"
    login = {"EDGED_USERNAME": "edged", "EDGED_PASSWORD": PASSWORD}
    daemon = start_daemon(secured_broker, maple, env=login)
    hass = connect(secured_broker, "homeassistant", "#")
    hass.wait_for("homeassistant/device/edged_maple/config")
    bridge = connect(secured_broker, "zigbee2mqtt")
    bridge.publish("zigbee2mqtt/Hall smoke", {"smoke": True})
    bridge.publish("zigbee2mqtt/Kitchen climate", {"temperature": 70})
    hass.wait_for("edged/maple/alerts/fire")
    hass.publish(COMMAND, {"action": "ack", "alert": "fire"})
    hass.wait_for("edged/maple/state/fire", lambda state: state.json["acknowledged"])
    daemon.run_cli("bypass", "sink", "1h")
    notifier = connect(secured_broker, "notifier", "edged/#")
    hass.wait_for("edged/maple/advisories/trouble")
    notifier.wait_for("edged/maple/latest/fire")
    notifier.wait_for("edged/maple/protection", lambda message: message.json["reasons"])
    assert "Problem" not in daemon.run_cli("status").stdout
