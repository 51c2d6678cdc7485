"""Sensors generated from announcements decode their devices' messages correctly."""

import json
from pathlib import Path

import pytest

from edged.analysis.explain import believed_at
from edged.config.load import parse_home
from edged.engine.messages import Message
from edged.interop.devices.inventory import DeviceCollector
from edged.interop.generator.home import generate_home
from edged.interop.ha_discovery import build_discovery_messages
from tests.support.zigbee_fixtures import build_device_list

LINES = (Path(__file__).parents[1] / "cases" / "discovery.jsonl").read_text("utf-8").splitlines()
ANNOUNCEMENTS = [(line["topic"], line["payload"]) for line in map(json.loads, LINES)]


def generate_from_announcements(announcements):
    """Return the YAML text, the parsed home, and the reason for each skipped device."""
    collector = DeviceCollector()
    for topic, payload in announcements:
        collector.process_message(
            topic, (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        )
    inventory = collector.build_inventory()
    text = generate_home(inventory).to_yaml()
    home = parse_home(text) if inventory.devices else None
    return text, home, {item.label: item.reason for item in inventory.skipped}


def build_announcement(name, device_class, **keys):
    config = {"name": name, "stat_t": "diy/state", "dev_cla": device_class, **keys}
    return "homeassistant/binary_sensor/diy/config", config


def get_reading(home, name, *messages):
    sent = [Message(n, topic, text.encode(), False) for n, (topic, text) in enumerate(messages)]
    return believed_at(home, sent).readings[name]


TEXT, HOME, SKIPPED = generate_from_announcements(ANNOUNCEMENTS)
VALUE = '{{"value": {}}}'.format
SENSORS = {
    "hall_smoke": ("smoke", VALUE(1), VALUE(0)),
    "landing_smoke": ("smoke", '{"smoke": true, "test": true}', '{"smoke": false, "alarm": true}'),
    "kitchen_th": ("heat", '{"temperature": 58}', '{"temperature": 57}'),
    "garage_node_ceiling_temp": (None, "60.0", "20.1"),
    "pantry_node_temperature": (None, '{"t": 140}', '{"t": 75}'),
    "bedroom_co": ("co", "ON", "OFF"),
    "etage_salle_d_eau_fuite": ("water", '{"water_leak": true}', '{"water_leak": false}'),
    "garage_node_floor_wet": ("water", "ON", "OFF"),
    "nodeid_21_water": ("water", VALUE(2), VALUE(0)),
    "pantry_node": ("water", '{"wet": 1}', '{"wet": 0}'),
    "sink_flood": ("water", "true", "false"),
    "back_door": ("contact", '{"contact": false}', '{"contact": true}'),
    "hall_pir": ("motion", '{"occupancy": true}', '{"occupancy": false}'),
    "lounge_glass": ("glass", "ON", "OFF"),
    "nodeid_14_contact": ("contact", VALUE(22), VALUE(23)),
    "nodeid_9_motion": ("motion", VALUE(8), VALUE(0)),
    "porch_motion": ("motion", '{"motion": true}', '{"motion": false}'),
}


def test_each_real_sensor_is_found_once_and_the_rest_are_listed():
    assert HOME.sensors.keys() == SENSORS.keys()
    assert SKIPPED.keys() == {
        *("Coordinator", "desk_lamp", "old_window", "0x00124b00aa000008", "garage_node_input_4")
    }


@pytest.mark.parametrize("name", SENSORS)
def test_kind_and_polarity(name):
    (kind, alarm, clear), sensor = SENSORS[name], HOME.sensors[name]
    assert (sensor.kind, sensor.where) == (kind, None)
    assert get_reading(HOME, name, (sensor.topic[0], alarm)) == "alarm"
    assert get_reading(HOME, name, (sensor.topic[0], clear)) == "clear"


@pytest.mark.parametrize(
    ("name", "topic", "payload"),
    [
        ("landing_smoke", "zigbee2mqtt/bridge/state", '{"state": "offline"}'),
        ("hall_pir", "zigbee2mqtt/Hall PIR/availability", "offline"),
        ("hall_smoke", "zwave/Hall/Smoke/status", VALUE("false")),
        ("hall_smoke", "zwave/driver/status", "false"),
        ("pantry_node", "diy/pantry/status", "offline"),
    ],
)
def test_availability(name, topic, payload):
    assert believed_at(HOME, [Message(0, topic, payload.encode(), False)]).health[name] == "offline"


def test_the_order_of_announcements_does_not_matter():
    assert generate_from_announcements(reversed(ANNOUNCEMENTS))[0] == TEXT


def test_the_disarm_code_is_not_kept():
    secret = [(topic, payload.replace('"0000"', '"739154"')) for topic, payload in ANNOUNCEMENTS]
    assert secret != ANNOUNCEMENTS
    assert "739154" not in str(generate_from_announcements(secret))


def test_edgeds_own_entities_are_ignored():
    assert (
        generate_from_announcements(
            [*ANNOUNCEMENTS, *build_discovery_messages(HOME, "edged", "homeassistant")]
        )[0]
        == TEXT
    )


@pytest.mark.parametrize(
    ("template", "alarm", "clear"),
    [
        ("{{ value_json['a b'].c | default('') }}", '{"a b":{"c":"ON"}}', '{"a b":{"c":"OFF"}}'),
        ("{% if value_json.dry %}OFF{% else %}ON{% endif %}", '{"dry":false}', '{"dry":true}'),
        ("{%if value in ['mild','heavy']%}ON{%else%}OFF{%endif%}", "heavy", "none"),
        ("{{ 'ON' if value_json.ppm | int > 50 else 'OFF' }}", '{"ppm":51}', '{"ppm":50}'),
        ("{{ 'OFF' if value == 'fine' else 'ON' }}", "bad", "fine"),
    ],
)
def test_value_templates(template, alarm, clear):
    _, home, _ = generate_from_announcements([build_announcement("Meter", "gas", val_tpl=template)])
    assert get_reading(home, "meter", ("diy/state", alarm)) == "alarm"
    assert get_reading(home, "meter", ("diy/state", clear)) == "clear"


@pytest.mark.parametrize(
    ("announcement", "reason"),
    [
        (build_announcement("Hall", "smoke", val_tpl="{{ value_json.a + 1 }}"), "add it manually"),
        (build_announcement("Hall", "smoke", stat_t=["a"]), "malformed"),
        (build_announcement("Hall", "smoke", stat_t="a/#/b"), "`topic` is not valid"),
        (build_announcement("Hall", "smoke", pl_on="x", pl_off="X"), "one payload for both"),
        (build_announcement("Boiler burner", "heat"), "kind is unknown"),
        (build_announcement("Roof", "moisture", val_tpl="{{ value_json.rain }}"), "normally wet"),
        (build_announcement("Fridge door", "door"), "door of an appliance"),
        (build_announcement("Dryer", "vibration"), "vibrates in normal use"),
        (("homeassistant/binary_sensor/x/config", "{"), "not the expected JSON"),
    ],
)
def test_a_skipped_device_has_a_reason(announcement, reason):
    _, home, skipped = generate_from_announcements([announcement])
    assert home is None
    assert [reason in actual for actual in skipped.values()] == [True]


def test_a_heat_alarm_is_recognized_by_its_name():
    _, home, _ = generate_from_announcements([build_announcement("Garage heat alarm", "heat")])
    assert home.sensors["garage_heat_alarm"].kind == "heat"


def test_a_detector_that_sends_no_clear_can_reach_the_backstop():
    _, home, _ = generate_from_announcements([build_announcement("Shed", "smoke", off_dly=5)])
    assert home.sensors["shed"].clears_after > home.alerts["fire"].backstop


@pytest.mark.parametrize(
    "name", ['a: "b" #c', "x\nalerts: {}", "fire", "厨房", "🔥", "null", "007"]
)
def test_special_characters_in_a_name_are_escaped(name):
    _, home, _ = generate_from_announcements(
        [build_announcement(name, "smoke", stat_t="a: 'b'/{c} \\")]
    )
    assert [sensor.topic for sensor in home.sensors.values()] == [("a: 'b'/{c} \\",)]
    assert list(home.alerts) == ["fire"]


def test_zigbee2mqtt_with_bare_values_under_another_base():
    _, home, _ = generate_from_announcements(
        [
            ("z2m/up/bridge/devices", build_device_list(["Hall smoke"]).decode()),
            ("z2m/up/bridge/info", {"config": {"advanced": {"output": "attribute"}}}),
        ]
    )
    assert get_reading(home, "hall_smoke", ("z2m/up/Hall smoke/smoke", "true")) == "alarm"


def test_frigate_cameras_count_people():
    _, home, _ = generate_from_announcements([("frigate/hall/detect/state", "ON")])
    assert get_reading(home, "hall_person", ("frigate/hall/person", "1")) == "alarm"
