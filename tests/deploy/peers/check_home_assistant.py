"""Discovery and the phone recipe on the real Home Assistant, started by the command in HASS.

HASS=/path/to/venv/bin/hass scripts/test tests/deploy/peers/check_home_assistant.py

Home Assistant calls outside services, so run this where there is no network but loopback.
"""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from websockets.sync.client import connect

from edged.config.panel_code import hash_code
from tests.deploy.peers.recipes import MAPLE, read_recipe, start_fire
from tests.support.broker import find_free_port, wait_until

CREATED_AT = "2026-01-01T00:00:00+00:00"


class HomeAssistant:
    def __init__(self, directory, broker):
        self.directory, self.token, port = directory, "", find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        (directory / ".storage").mkdir(parents=True)
        (directory / "configuration.yaml").write_text(
            "mobile_app:\nautomation: !include automations.yaml\n"
        )
        (directory / "automations.yaml").write_text(read_recipe("yaml"))
        mqtt = {
            **dict.fromkeys(["unique_id", "disabled_by"]),
            **dict.fromkeys(["entry_id", "domain", "title"], "mqtt"),
            **dict.fromkeys(["created_at", "modified_at"], CREATED_AT),
            **dict.fromkeys(["pref_disable_new_entities", "pref_disable_polling"], False),
            "data": {"broker": "127.0.0.1", "port": broker.port, "protocol": "5"},
            "source": "user",
            "version": 2,
            "minor_version": 1,
            "options": {},
            "discovery_keys": {},
            "subentries": [],
        }
        http = {
            **dict.fromkeys(["error", "error_message"]),
            "server_host": ["127.0.0.1"],
            "server_port": port,
            "cors_allowed_origins": [],
            "login_attempts_threshold": -1,
            "ip_ban_enabled": False,
            "use_x_frame_options": True,
            "ssl_profile": "modern_v4",
            "ssl_peer_certificate_remote": False,
            "created_at": CREATED_AT,
        }
        self.write_storage("core.config_entries", 1, 5, entries=[mqtt])
        self.write_storage("http", 3, 2, pending=None, yaml_migration_done=True, stable=http)
        self.write_storage("onboarding", 4, 1, done=["core_config", "analytics", "integration"])

    def write_storage(self, key, version, minor, **data):
        stored = {"version": version, "minor_version": minor, "key": key, "data": data}
        (self.directory / ".storage" / key).write_text(json.dumps(stored))

    def __enter__(self):
        command = [*shlex.split(os.environ["HASS"]), "-c", self.directory, "--skip-pip"]
        self.process = subprocess.Popen(command)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def log_in(self):
        def get_onboarding():
            with suppress(OSError):
                return self.call_api("onboarding")

        wait_until(get_onboarding, "Home Assistant", timeout=120)
        user = dict.fromkeys(["name", "username", "password"], "owner")
        code = self.call_api("onboarding/users", **user, client_id=self.url, language="en")[
            "auth_code"
        ]
        form = urlencode({"grant_type": "authorization_code", "code": code, "client_id": self.url})
        self.token = json.load(urlopen(f"{self.url}/auth/token", form.encode()))["access_token"]
        wait_until(
            lambda: self.call_api("core/state")["state"] == "RUNNING", "its start", timeout=120
        )

    def call_api(self, path, **body):
        data = json.dumps(body).encode() if body else None
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return json.load(urlopen(Request(f"{self.url}/api/{path}", data, headers)))

    def get_entities(self):
        return {s["entity_id"]: s for s in self.call_api("states") if ".maple_" in s["entity_id"]}

    def wait_for(self, entity, state=None, **attributes):
        def get_matching_entity():
            current = self.get_entities().get(entity)
            has_state = current and state in (None, current["state"])
            return has_state and attributes.items() <= current["attributes"].items() and current

        return wait_until(
            get_matching_entity, lambda: f"{entity}, which is {self.get_entities().get(entity)}"
        )

    def press_button(self, button):
        self.call_api("services/button/press", entity_id=f"button.maple_{button}")

    @contextmanager
    def connect_phone(self):
        """The companion app's local push channel, as a function that waits for a notification."""
        app_fields = ["app_id", "app_name", "app_version", "manufacturer", "model", "os_name"]
        webhook = self.call_api(
            "mobile_app/registrations",
            **dict.fromkeys([*app_fields, "os_version", "device_id", "device_name"], "My phone"),
            supports_encryption=False,
            app_data={"push_websocket_channel": True},
        )["webhook_id"]
        wait_until(lambda: "mobile_app_my_phone" in str(self.call_api("services")), "the phone")
        with connect(f"{self.url.replace('http', 'ws')}/api/websocket") as channel:
            channel.recv()
            channel.send(json.dumps({"type": "auth", "access_token": self.token}))
            channel.recv()
            kind = "mobile_app/push_notification_channel"
            channel.send(json.dumps({"id": 1, "type": kind, "webhook_id": webhook}))
            assert json.loads(channel.recv())["success"]
            yield lambda: json.loads(channel.recv(timeout=90))["event"]


@pytest.fixture
def hass(broker, tmp_path):
    with HomeAssistant(tmp_path / "hass", broker) as hass:
        hass.log_in()
        yield hass
    log = (hass.directory / "home-assistant.log").read_text()
    assert not [line for line in log.splitlines() if "mqtt" in line or "template" in line]


def test_entities_track_alerts_and_buttons_send_commands(hass, broker, start_daemon, tmp_path):
    home = tmp_path / "maple.yaml"
    home.write_text(MAPLE.read_text())
    daemon, client = start_daemon(broker, home), broker.connect_client("edged/#")
    hass.wait_for("binary_sensor.maple_fire", "off", device_class="smoke")
    hass.wait_for("sensor.maple_fire_probability", "0.00000317")
    hass.wait_for("sensor.maple_hall_smoke_health", "unknown")
    wait_until(lambda: len(hass.get_entities()) == 4 + 3 * 9 + 7, hass.get_entities)

    alert = start_fire(client)
    explanation = {key: alert[key] for key in ("summary", "evidence", "causes")}
    hass.wait_for("binary_sensor.maple_fire", "on", **explanation)
    hass.wait_for("event.maple_fire_alert", event_type="threshold", summary=alert["summary"])
    hass.wait_for("sensor.maple_hall_smoke_health", "ok")
    percent = hass.wait_for("sensor.maple_fire_probability", active=True)["state"]
    assert float(percent) == pytest.approx(100 * alert["posterior"], rel=0.05)

    hass.wait_for("sensor.maple_fire_latest", alert["title"], message=alert["message"])
    hass.wait_for("sensor.maple_protection", "ok")
    daemon.run_cli("bypass", "sink", "1h")
    hass.wait_for("sensor.maple_burst_pipe_protection", "unprotected", reasons=["Sink: bypassed"])
    hass.wait_for("sensor.maple_trouble", "Sink: bypassed")
    hass.wait_for("sensor.maple_latest_advisory", "Sink: bypassed")
    hass.wait_for("event.maple_advisory", event_type="trouble", sensors=["sink"])

    hass.press_button("fire_acknowledge")
    hass.wait_for("sensor.maple_fire_probability", acknowledged=True)
    hass.press_button("fire_drill")
    hass.wait_for("event.maple_fire_alert", event_type="drill")
    hass.wait_for("binary_sensor.maple_fire", "on", **explanation)
    for button, label in ("fire_mark_real", "as fire"), ("fire_mark_false", "as not fire"):
        hass.press_button(button)
        client.wait_for("edged/maple/reply", lambda reply, label=label: label in reply.text)

    home.write_text(MAPLE.read_text().replace("  burst_pipe: {threshold: 0.02}\n", ""))
    daemon.reload()
    wait_until(lambda: len(hass.get_entities()) == 4 + 2 * 9 + 7, hass.get_entities)

    daemon.kill()
    hass.wait_for("binary_sensor.maple_fire", "unavailable")
    home.write_text(MAPLE.read_text().split("  intruder: {threshold")[0])
    daemon.start()
    hass.wait_for("binary_sensor.maple_fire", "on")
    wait_until(lambda: "binary_sensor.maple_intruder" not in hass.get_entities(), "its removal")


@pytest.mark.parametrize("code", [None, "047110"])
def test_the_alarm_panel_arms_and_disarms(hass, broker, start_daemon, tmp_path, code):
    panel = {"kind": "panel", "exit_delay": "2s"} | ({"code_hash": hash_code(code)} if code else {})
    data = {
        "preset": "residential",
        "context": {"panel": panel},
        "sensors": {"door": {"kind": "contact", "topic": "door", "for": "0s"}},
        "alerts": {"break_in": {"confirm": "2s"}},
    }
    (home := tmp_path / "maple.yaml").write_text(json.dumps(data))
    start_daemon(broker, home)
    client, entity = broker.connect_client("edged/#"), "alarm_control_panel.maple_alarm"

    def call_service(name, **keys):
        hass.call_api(f"services/alarm_control_panel/alarm_{name}", entity_id=entity, **keys)

    hass.wait_for(entity, "disarmed", code_format="number" if code else None)
    call_service("arm_away")
    hass.wait_for(entity, "arming")
    hass.wait_for(entity, "armed_away")
    if code:
        call_service("disarm", code="1234")
        client.wait_for("edged/maple/reply", lambda reply: "wrong" in reply.text)
    call_service("disarm", **{"code": code} if code else {})
    hass.wait_for(entity, "disarmed")
    call_service("arm_night")
    hass.wait_for(entity, "armed_night")
    for state in ("on", "off", "on"):
        client.publish("door", state)
    hass.wait_for(entity, "pending")
    hass.wait_for(entity, "triggered")


def test_the_phone_recipe(hass, broker, start_daemon):
    daemon, client = start_daemon(broker, MAPLE), broker.connect_client("edged/#")
    hass.wait_for("binary_sensor.maple_fire", "off")
    with hass.connect_phone() as receive_notification:
        alert = start_fire(client)
        push = receive_notification()
        assert (push["title"], push["message"]) == (alert["title"], alert["message"])
        assert push["data"]["channel"] == "alarm_stream"

        [button] = push["data"]["actions"]
        hass.call_api("events/mobile_app_notification_action", action=button["action"])
        client.wait_for("edged/maple/state/fire", lambda state: state.json["acknowledged"])

        daemon.run_cli("bypass", "sink", "1h")
        assert receive_notification()["title"] == "Sink: bypassed"

        daemon.kill()
        assert "offline for a minute" in receive_notification()["message"]
