"""`init`, `learn` and `import` with Home Assistant, and the keys and settings that they use."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import closing

import pytest
import trustme
from pydantic import SecretStr

from edged.config.entities import EntityReference
from edged.config.load import load_home, parse_home
from edged.config.validation_errors import HomeError
from edged.engine.engine import Engine
from edged.errors import InputError
from edged.interop.home_assistant.client import run_with_client
from edged.interop.home_assistant.endpoint import build_endpoint
from edged.interop.home_assistant.history import read_recorder_history
from edged.interop.home_assistant.states import EntityState
from edged.interop.importing import import_file
from tests.support.home_assistant_server import TOKEN, HomeAssistantServer

DAY = 86400


def run_edged(*arguments):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("EDGED_")}
    command = [sys.executable, "-m", "edged", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert TOKEN not in result.stdout + result.stderr
    return result


def register_device(server, name, entities, platform="zha", area=None, **keys):
    """`entities` maps each entity ID to its device class."""
    server.registries["area"].append({"area_id": area or "none", "name": area})
    server.registries["device"].append({"id": name, "name": name, "area_id": area, **keys})
    for entity, device_class in entities.items():
        entry = {"entity_id": entity, "device_id": name, "platform": platform}
        server.registries["entity"].append(entry)
        server.set_state(entity, "off", device_class=device_class, friendly_name=name)


def test_init_finds_sensors_areas_batteries_the_panel_and_phones(server, options, tmp_path):
    smoke = {"binary_sensor.hall_smoke": "smoke", "sensor.hall_battery": "battery"}
    register_device(server, "Ceiling alarm", smoke, area="Kitchen")
    register_device(server, "Front door", {"binary_sensor.front_door": "door"})
    register_device(server, "All smoke", {"binary_sensor.all_smoke": "smoke"}, platform="group")
    register_device(server, "Fire", {"binary_sensor.maple_fire": "smoke"}, manufacturer="edged")
    register_device(server, "Loft smoke detector", {"binary_sensor.loft": None})
    result = run_edged("init", "--out", tmp_path / "home.yaml", *options)
    home = load_home(tmp_path / "home.yaml")
    assert {name: (s.kind, s.entity) for name, s in home.sensors.items()} == {
        "ceiling_alarm": ("smoke", "binary_sensor.hall_smoke"),
        "front_door": ("contact", "binary_sensor.front_door"),
    }
    alarm = home.sensors["ceiling_alarm"]
    assert (alarm.room, alarm.battery.entity) == ("Kitchen", "sensor.hall_battery")
    assert home.context["panel"].entity == "alarm_control_panel.house"
    assert home.recipients["phone"].service == "notify.mobile_app_phone"
    assert "loft" in result.stderr.partition("WARNING")[2].lower()
    assert (
        "nothing to add" in run_edged("init", "--add-to", tmp_path / "home.yaml", *options).stdout
    )


def test_init_lists_once_a_device_that_mqtt_offers(server, options, broker, tmp_path):
    identifiers = [["mqtt", "abc"]]
    register_device(
        server, "Sink", {"binary_sensor.sink_leak": "moisture"}, "mqtt", identifiers=identifiers
    )
    register_device(server, "Hall", {"binary_sensor.hall_smoke": "smoke"})
    run_edged("init", "--out", first := tmp_path / "first.yaml", *options)
    config = {
        "state_topic": "sink",
        "device_class": "moisture",
        "device": {"ids": "abc", "name": "Sink"},
    }
    publisher = broker.connect_client()
    publisher.publish("homeassistant/binary_sensor/sink/config", json.dumps(config), retain=True)
    options += ["--broker", broker.url, "--seconds", "0.1", "--json"]
    sensors = json.loads(run_edged("init", "--out", tmp_path / "both.yaml", *options).stdout)[
        "sensors"
    ]
    assert {name: keys.get("topic") for name, keys in sensors.items()} == {
        "hall": None,
        "sink": "sink",
    }
    assert json.loads(run_edged("init", "--add-to", first, *options).stdout)["sensors"] == {}


def test_check_and_notify_test_take_a_service(server, options, cottage):
    assert "tells owner (notify.mobile_app_phone)" in run_edged("check", cottage).stdout
    assert run_edged("notify", "test", cottage).returncode == 1
    assert run_edged("notify", "test", cottage, "--urgency", "critical", *options).returncode == 0
    [(_, data)] = server.get_calls("notify.mobile_app_phone")
    assert data["data"]["push"]["sound"]["critical"] == 1


def test_expanded_home_reads_the_same_entities(cottage):
    expanded, home = parse_home(run_edged("expand", cottage).stdout), load_home(cottage)
    assert (expanded.sensors, expanded.actions) == (home.sensors, home.actions)


def test_refused_token_is_a_clear_error(server, options, tmp_path):
    server.token = "another"
    result = run_edged("init", "--out", tmp_path / "home.yaml", *options)
    assert result.returncode and "refuses the access token" in result.stderr


def request_config(url, token_file, ca_file=None):
    endpoint = build_endpoint(url, None, token_file, ca_file)
    return run_with_client(endpoint, lambda client: client.request("get_config"))


def test_certificate_is_verified(token_file, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    with closing(HomeAssistantServer(ssl=context)) as server:
        url = server.url.replace("http", "https")
        with pytest.raises(InputError, match="certificate verify failed"):
            request_config(url, token_file)
        assert request_config(url, token_file, ca_file) == {"state": "RUNNING"}


def test_redirect_is_not_followed(server, token_file):
    def redirect(connection, _request):
        response = connection.respond(302, "")
        response.headers["Location"] = server.url.replace("http", "ws")
        return response

    with (
        closing(HomeAssistantServer(process_request=redirect)) as first,
        pytest.raises(InputError, match="HTTP 302"),
    ):
        request_config(first.url, token_file)
    assert server.login_count == 0


def test_learn_reads_the_recorder(server, options, token_file, tmp_path):
    (path := tmp_path / "home.yaml").write_text(
        "preset: residential\nsensors:\n  a: {kind: smoke, entity: binary_sensor.a}\n"
        "  b: {kind: water, topic: zigbee2mqtt/B}\n"
    )
    for entity in ("binary_sensor.a", "binary_sensor.b"):
        server.set_state(entity, "off", seconds_ago=40 * DAY)
        for day in (5, 3, 1):
            server.set_state(entity, "on", seconds_ago=day * DAY + 60)
            server.set_state(entity, "off", seconds_ago=day * DAY - 60)
    endpoint = build_endpoint(server.url, None, token_file, None)
    messages = list(read_recorder_history(endpoint, load_home(path), 6 * DAY))
    assert [message.retained for message in messages] == [True] * 2 + [False] * 12
    assert [m.time for m in messages] == sorted(m.time for m in messages)
    assert {m.topic for m in messages} == {"$home_assistant/binary_sensor.a", "zigbee2mqtt/B"}
    result = run_edged("learn", path, "--days", 6, "--json", *options)
    assert json.loads(result.stdout)["messages"] == 14


def test_import_keeps_entities_and_attributes(tmp_path):
    likelihoods = {"prob_given_true": 0.8, "prob_given_false": 0.2}
    observations = [
        {"platform": "state", "entity_id": "light.bed", "to_state": "off"},
        {"platform": "numeric_state", "entity_id": "sensor.kg", "above": 30},
        {
            "platform": "template",
            "value_template": "{{ is_state_attr('sun.sun', 'phase', 'dark') }}",
        },
        {
            "platform": "template",
            "value_template": "{{ state_attr('sun.sun', 'x') | float(0) < 3 }}",
        },
    ]
    sensor = {"platform": "bayesian", "name": "Bed", "prior": 0.5}
    sensor["observations"] = [observation | likelihoods for observation in observations]
    (path := tmp_path / "configuration.yaml").write_text(json.dumps({"binary_sensor": [sensor]}))
    home = parse_home(import_file(path).to_yaml())
    engine, states = Engine(home, 0), {"light.bed": "off", "sensor.kg": "70", "sun.sun": "down"}
    for spec in home.sensors.values():
        state = EntityState(spec.entity, states[spec.entity], {"phase": "dark", "x": 2.5}, 1.0)
        topic = EntityReference(spec.entity, spec.attribute).topic
        engine.receive(topic, state.encode_payload(spec.attribute), 1)
    assert engine.get_status(1)["alerts"]["bed"]["posterior"] == pytest.approx(256 / 257)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sensors: {a: {kind: smoke, entity: hall smoke}}", "expected an entity ID"),
        ("sensors: {a: {kind: smoke, entity: sensor.a, topic: a}}", "cannot be combined"),
        ("sensors: {a: {kind: smoke, topic: $home_assistant/sensor.a}}", "is reserved"),
        ("sensors: {a: {kind: smoke, topic: a, attribute: b}}", "needs `entity`"),
        ("sensors: {a: {kind: smoke, entity: sensor.a, battery: battery}}", "expected an entity"),
        ("recipients: {a: {service: notify.a, url: 'json://a'}}", "not both"),
        ("actions: {a: {service: a.b, topic: a}}", "not both"),
        ("actions: {a: {service: a.b, payload: 'OFF'}}", "JSON object"),
        ("actions: {a: {service: a.b, on_close: 'OFF'}}", "another service"),
        ("actions: {a: {service: a.b, verify: {equals: a}}}", "either `topic` or `entity`"),
    ],
)
def test_invalid_keys_are_refused(text, expected):
    with pytest.raises(HomeError, match=expected):
        parse_home(f"preset: residential\n{text}")


@pytest.mark.parametrize(
    "text", [f"\ufeff{TOKEN}\r\n", f"\n {TOKEN} \n\n", f'"{TOKEN}"', f"Bearer {TOKEN}"]
)
def test_token_file_as_people_save_it(tmp_path, text):
    (path := tmp_path / "token").write_text(text)
    endpoint = build_endpoint("http://127.0.0.1:8123/lovelace/0", None, path, None)
    assert endpoint.read_token() == TOKEN
    assert endpoint.websocket_url == "ws://127.0.0.1:8123/api/websocket"


def test_misplaced_token_is_in_no_error(tmp_path):
    for arguments in (
        ("http://127.0.0.1", None, tmp_path / TOKEN, None),
        (f"http://user:{TOKEN}@127.0.0.1", None, None, None),
        (TOKEN, None, None, None),
        ("http://127.0.0.1", SecretStr(f"{TOKEN}\n{TOKEN}"), None, None),
    ):
        with pytest.raises(InputError) as error:
            build_endpoint(*arguments)
        assert TOKEN not in str(error.value)
    result = run_edged("run", tmp_path, "--home-assistant-token", TOKEN)
    assert "anyone can read a token" in result.stderr
