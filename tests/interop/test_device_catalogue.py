"""Devices are classified by what they expose, in each ecosystem, and then alert."""

import json
import random

import pytest

from edged import believed_at, parse_home, replay
from edged.cli.main import main
from edged.engine.messages import Message
from edged.interop.devices.inventory import DeviceCollector
from edged.interop.generator import device_overrides
from edged.interop.generator.home import generate_home
from tests.support.broker import Broker
from tests.support.zigbee_fixtures import NOON

DEVICE_LIST = "zigbee2mqtt/bridge/devices"
ZIGBEE_TOPIC = "zigbee2mqtt/Unit"
ATTRIBUTE_OUTPUT = ("zigbee2mqtt/bridge/info", {"config": {"advanced": {"output": "attribute"}}})
ALERTS = {"smoke": "fire", "heat": "fire", "co": "carbon_monoxide", "gas": "gas_leak"}
ALERTS["water"] = "leak"


def encode_payload(payload):
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def run_init(*announcements, kinds=()):
    """Return the home, or None, and the skipped devices."""
    collector = DeviceCollector()
    for topic, payload in announcements:
        collector.process_message(topic, encode_payload(payload))
    inventory = collector.build_inventory()
    device_overrides.apply_options(inventory, [], kinds, [], [], None)
    generated_home = generate_home(inventory)
    home = parse_home(generated_home.to_yaml()) if generated_home.sensors else None
    return home, inventory.skipped


def build_messages(*messages):
    return [
        Message(NOON + index, topic, encode_payload(payload), False)
        for index, (topic, payload) in enumerate(messages)
    ]


def list_published(home, section, messages, seconds=120):
    published = replay(home, messages, NOON + seconds)
    return [item.payload for item in published if f"/{section}/" in item.topic]


def assert_detects(home, kind, topic, idle, alarm):
    [name] = [name for name, sensor in home.sensors.items() if sensor.kind == kind]
    for payloads, expected in (((alarm, idle), "clear"), ((idle, alarm), "alarm")):
        messages = build_messages(*((topic, payload) for payload in payloads))
        assert believed_at(home, messages).readings[name] == expected
    if kind in ALERTS:
        alerts = list_published(home, "alerts", messages)
        assert {alert["alert"] for alert in alerts} == {ALERTS[kind]}


def build_expose(name, values=None, **keys):
    binary = {"type": "binary", "value_on": True, "value_off": False}
    shape = {"type": "enum", "values": values} if values else binary
    return {"name": name, "property": name, "access": 1, **shape, **keys}


def build_device_list(*exposes, description=""):
    exposes = [build_expose(item) if isinstance(item, str) else item for item in exposes]
    definition = {"description": description, "exposes": exposes}
    return DEVICE_LIST, [{"ieee_address": "0x1", "friendly_name": "Unit", "definition": definition}]


def build_discovery(topic, identifier, component="binary_sensor", device_name="Unit", **keys):
    config = {"stat_t": topic, "dev": {"ids": [identifier], "name": device_name}, **keys}
    return f"homeassistant/{component}/{topic.replace('/', '_')}/config", config


def build_zwave_discovery(path, **keys):
    template = "{{ value_json.value }}"
    return build_discovery(f"zwave/Unit/{path}", "zwavejs2mqtt_0x1_node2", val_tpl=template, **keys)


CO_LEVEL = {"type": "numeric", "name": "co", "property": "co", "access": 5, "unit": "ppm"}
STATES = ["normal", "alarm"]


@pytest.mark.parametrize("active_index", [0, 1])
@pytest.mark.parametrize(
    ("kind", "properties", "description", "idle"),
    [
        ("smoke", ("smoke_alarm_1", "smoke_alarm_2"), "", False),
        ("co", ("carbon_monoxide_alarm_1", "carbon_monoxide_alarm_2"), "", False),
        ("gas", ("gas_alarm_1", "gas_alarm_2"), "", False),
        ("water", ("water_leak_alarm_1", "water_leak_alarm_2"), "", False),
        ("water", ("water_leak", "active_water_leak"), "", False),
        ("motion", ("occupancy_alarm_1", "occupancy_alarm_2"), "", False),
        ("contact", ("contact_alarm_1", "contact_alarm_2"), "", True),
        ("smoke", ("alarm_1", "alarm_2"), "Smoke sensor", False),
        ("contact", ("alarm_1", "alarm_2"), "Door sensor", False),
    ],
)
def test_either_bit_of_a_zigbee_zone_is_an_alarm(kind, properties, description, idle, active_index):
    home, skipped = run_init(build_device_list(*properties, description=description))
    payload = dict.fromkeys(properties, idle)
    assert_detects(
        home, kind, ZIGBEE_TOPIC, payload, payload | {properties[active_index]: not idle}
    )
    assert not skipped


@pytest.mark.parametrize(
    ("kind", "expose", "description", "idle", "alarm"),
    [
        ("smoke", build_expose("smoke_sensor_state", STATES), "", "normal", "alarm"),
        ("co", build_expose("co_state", STATES), "", "normal", "alarm"),
        ("co", CO_LEVEL, "", 9, 120),
        ("water", build_expose("alarm_status", STATES), "Water leakage sensor", "normal", "alarm"),
        ("heat", build_expose("alarm"), "Smart heat alarm", False, True),
        ("motion", build_expose("presence_state", ["none", "motion"]), "", "none", "motion"),
        ("contact", build_expose("opening_state", ["closed", "tilted"]), "", "closed", "tilted"),
        ("contact", build_expose("garage_door_contact"), "", True, False),
    ],
)
def test_a_zigbee_property_is_read(kind, expose, description, idle, alarm):
    home, _ = run_init(build_device_list(expose, description=description))
    assert_detects(home, kind, ZIGBEE_TOPIC, {expose["name"]: idle}, {expose["name"]: alarm})


def test_a_nameless_alarm_with_no_description_takes_its_kind_from_the_device_name():
    _, [entry] = build_device_list(build_expose("alarm_status", STATES))
    home, _ = run_init((DEVICE_LIST, [entry | {"friendly_name": "Sink leak"}]))
    idle, alarm = ({"alarm_status": state} for state in STATES)
    assert_detects(home, "water", "zigbee2mqtt/Sink leak", idle, alarm)


def test_both_halves_of_a_combined_alarm_are_sensors():
    home, _ = run_init(build_device_list("smoke", CO_LEVEL))
    assert sorted(sensor.kind for sensor in home.sensors.values()) == ["co", "smoke"]


@pytest.mark.parametrize("name", ["smoke_alarm_1", "smoke_alarm_2"])
def test_attribute_output_reads_each_bit_from_its_own_topic(name):
    device_list = build_device_list("smoke_alarm_1", "smoke_alarm_2", "battery_low")
    home, _ = run_init(device_list, ATTRIBUTE_OUTPUT)
    messages = build_messages((f"{ZIGBEE_TOPIC}/{name}", "true"))
    assert [alert["alert"] for alert in list_published(home, "alerts", messages)] == ["fire"]
    assert {s.battery_low.topic for s in home.sensors.values()} == {
        (f"{ZIGBEE_TOPIC}/battery_low",)
    }


def test_a_battery_state_of_low_is_trouble():
    home, _ = run_init(build_device_list("smoke", build_expose("battery_state", ["low", "high"])))
    messages = build_messages((ZIGBEE_TOPIC, {"smoke": False, "battery_state": "low"}))
    [advisory] = list_published(home, "advisories", messages, 600)
    assert "battery" in advisory["title"]


def test_the_engine_reports_a_new_detector_that_init_would_add():
    home, _ = run_init(build_device_list("smoke"))
    _, [new] = build_device_list("alarm_1", description="Water leak sensor")
    entries = [
        *build_device_list("smoke")[1],
        new | {"ieee_address": "0x2", "friendly_name": "New"},
    ]
    [advisory] = list_published(home, "advisories", build_messages((DEVICE_LIST, entries)))
    assert "New" in advisory["title"] + advisory["message"]


def build_zigbee_discovery(name, device_class):
    template = f'{{{{ value_json["{name}"] }}}}'
    return build_discovery(ZIGBEE_TOPIC, "zigbee2mqtt_0x1", val_tpl=template, dev_cla=device_class)


@pytest.mark.parametrize(
    "announcements",
    [
        [build_zigbee_discovery("valve_state", "opening")],
        [build_zigbee_discovery("window_open", "window")],
        [build_discovery("trv/window", "a", device_name="Lounge radiator", dev_cla="window")],
        [build_device_list({"type": "climate"}, "occupancy", "window")],
        [build_device_list("presence", description="Arrival sensor")],
        [build_device_list("contact", {"type": "numeric", "name": "action_code"})],
        [
            build_device_list("contact", description="Water level and temperature sensor"),
            build_zigbee_discovery("contact", "door"),
        ],
        [build_device_list("alarm", {"type": "composite", "name": "warning"})],
    ],
    ids=["valve", "window", "radiator", "thermostat", "fob", "keypad", "level", "siren"],
)
def test_a_device_that_guards_nothing_is_no_sensor(announcements):
    home, skipped = run_init(*announcements)
    assert home is None
    assert [item.is_possible_detector for item in skipped] == [False]


@pytest.mark.parametrize(
    "announcement",
    [
        build_device_list(build_expose("alarm_status", STATES)),
        build_device_list("smoke_seen"),
        build_device_list("smoke", description="Smoke and CO alarm"),
        build_discovery("a/b", "a", dev_cla="smoke", val_tpl="{{ value_json.a + 1 }}"),
        build_discovery("a/b", "a", dev_cla="smoke", pl_on=[]),
        build_discovery("a/b", "a", dev_cla="safety"),
        build_discovery("a/b", "a", "sensor", device_name="Cellar flood"),
        build_zwave_discovery("113/0/Home_Security/Sensor_status"),
    ],
    ids=range(8),
)
def test_a_detector_that_is_not_understood_is_flagged(announcement):
    _, skipped = run_init(announcement)
    assert [item.is_possible_detector for item in skipped] == [True]


def test_a_malformed_definition_does_not_hide_the_other_devices():
    generator = random.Random(1)
    values = [None, True, 3, "", "smoke", "enum", "binary", "alarm_1", [], ["alarm", {}], {}]
    keys = ["name", "property", "access", "type", "values", "value_on", "endpoint", "category"]
    for _ in range(200):
        exposes = [
            build_expose(name)
            | {key: generator.choice(values) for key in generator.sample(keys, 2)}
            for name in ("gas_alarm_1", "gas_alarm_2", "contact", "tamper", "temperature")
        ]
        _, [entry] = build_device_list(*exposes)
        entries = [entry | {"ieee_address": "0x2", "friendly_name": "Other"}]
        home, _ = run_init((DEVICE_LIST, entries + build_device_list("smoke")[1]))
        assert home.sensors["unit"].kind == "smoke"


@pytest.mark.parametrize("is_announced", [True, False])
@pytest.mark.parametrize(
    ("kind", "path", "idle", "alarm"),
    [
        ("gas", "113/0/Gas_alarm/Combustible_gas_status", 0, 2),
        ("gas", "notification/endpoint_0/Gas_alarm/Toxic_gas_status", 0, 4),
        ("smoke", "156/0/state/1", False, True),
        ("water", "156/0/state/5", False, True),
        ("co", "sensor_alarm/endpoint_0/state/CO", False, True),
        ("co", "48/0/CO", False, True),
        ("contact", "48/0/Door-Window", False, True),
        ("contact", "113/0/Access_Control/Opening_state", 0, 2),
    ],
)
def test_a_zwave_value_is_read_with_or_without_discovery(kind, path, idle, alarm, is_announced):
    topic = f"zwave/Unit/{path}"
    discovery = [build_zwave_discovery(path, dev_cla="problem")] if is_announced else []
    home, skipped = run_init((topic, {"value": idle}), *discovery)
    assert_detects(home, kind, topic, {"value": idle}, {"value": alarm})
    assert not skipped


def test_a_zwave_cover_switch_is_the_tamper_of_its_door():
    door, cover = "113/0/Access_Control/Door_state", "113/0/Home_Security/Cover_status"
    home, _ = run_init(
        build_zwave_discovery(cover, dev_cla="opening"),
        build_zwave_discovery(door),
        build_zwave_discovery("48/0/Door-Window"),
        ("zwave/Unit/128/0/level", {"value": 80}),
    )
    [sensor] = home.sensors.values()
    assert (sensor.topic, sensor.time_field) == ((f"zwave/Unit/{door}",), "time")
    assert sensor.tamper.topic == (f"zwave/Unit/{cover}",)
    assert sensor.battery.topic == ("zwave/Unit/128/0/level",)


def test_a_zwave_gateway_with_nothing_retained_gets_advice():
    collector = DeviceCollector()
    collector.process_message("zwave/_CLIENTS/ZWAVE_GATEWAY-ui/status", b'{"value": true}')
    assert ["Retain Discovery" in warning for warning in collector.warnings] == [True]


def build_shelly_discovery(name, component, **keys):
    topic, config = build_discovery(f"shellies/s/{name}", "", component, name=name, **keys)
    return topic, config | {"dev": {"cns": [["mac", "aa:bb"]], "name": "Shelly"}}


def test_a_device_with_only_connections_is_listed_once_and_its_temperature_is_read():
    template = (
        "{%if is_number(value) and -100<value|int<900%}{{value|round(1)}}{%else%}unknown{%endif%}"
    )
    home, skipped = run_init(
        build_shelly_discovery("smoke", "binary_sensor", dev_cla="smoke"),
        build_shelly_discovery("rssi", "sensor"),
        build_shelly_discovery("battery", "sensor", dev_cla="battery"),
        build_shelly_discovery("temperature", "sensor", dev_cla="temperature", val_tpl=template),
    )
    assert not skipped
    assert home.sensors["shelly_smoke"].battery.topic == ("shellies/s/battery",)
    for values, expected in (("21", "999"), "clear"), (("21", "400"), "alarm"):
        messages = build_messages(*(("shellies/s/temperature", value) for value in values))
        assert believed_at(home, messages).readings["shelly_temperature"] == expected


def test_a_radio_leak_sensor_clears_by_itself_but_not_between_repeats():
    topic = "rtl_433/pi/devices/Govee-Water/4711/detect_wet"
    home, _ = run_init(build_discovery(topic, "a", dev_cla="moisture", pl_on="1", pl_off="0"))
    for repeat_count in (1, 12):
        messages = [Message(NOON + 300 * n, topic, b"1", False) for n in range(repeat_count)]
        alerts = list_published(home, "alerts", messages, 86400)
        assert len({alert["incident"] for alert in alerts}) == 1
        assert alerts == list_published(home, "alerts", messages, 300 * repeat_count + 900)


TASMOTA = {"dn": "Cellar", "mac": "AABBCC", "t": "cellar", "ft": "%prefix%/%topic%/"}
TASMOTA |= {"tp": ["cmnd", "stat", "tele"], "swc": [1, -1], "swn": [None, None]}


def test_a_tasmota_switch_is_found_or_gets_advice():
    topic = "tasmota/discovery/AABBCC/config"
    home, _ = run_init((topic, TASMOTA | {"so": {"114": 1}}), kinds=["cellar_switch1=water"])
    idle, alarm = ({"Switch1": {"Action": state}} for state in ("OFF", "ON"))
    assert_detects(home, "water", "stat/cellar/RESULT", idle, alarm)
    _, [skipped] = run_init((topic, TASMOTA | {"so": {"114": 0}}))
    assert "SetOption114 1; SwitchMode1 1" in skipped.reason


def test_init_finds_retained_values_and_ends_with_a_warning_of_a_detector(tmp_path, capsys):
    with Broker(tmp_path) as broker:
        client = broker.connect_client()
        for topic, payload in (
            build_device_list("alarm_1"),
            ("zwave/Hall/113/0/Smoke_Alarm/Sensor_status", {"value": 0}),
            ("zw/_CLIENTS/ZWAVE_GATEWAY-ui/status", {"value": True}),
            ("zw/Cellar/Floor/notification/endpoint_0/Water_Alarm/Sensor_status", "0"),
        ):
            client.publish(topic, encode_payload(payload), retain=True)
        options = ["--broker", broker.url, "--seconds", "0.5", "--out", str(tmp_path / "home.yaml")]
        assert main(["init", "--json", *options]) == 0
    output, errors = capsys.readouterr()
    assert list(json.loads(output)["sensors"]) == ["cellar_floor_water", "hall_smoke"]
    assert [item["possible_detector"] for item in json.loads(output)["skipped"]] == [True]
    assert "will NOT alert on them:\n  unit: its kind is unknown" in errors
