"""Home Assistant's history download, converted into MQTT messages."""

from pathlib import Path

import pytest

from edged import believed_at, load_home, parse_home, replay
from edged.analysis.history import read_history
from edged.errors import InputError

ROOT = Path(__file__).parents[2]
MAPLE = load_home(ROOT / "tests/cases/homes/maple.yaml")


def import_rows(tmp_path, rows, home=MAPLE):
    lines = [
        f"{entity},{state},2027-01-04T18:{minute:02}:00.000Z\n" for entity, state, minute in rows
    ]
    (tmp_path / "history.csv").write_text("entity_id,state,last_changed\n" + "".join(lines))
    return list(read_history(tmp_path / "history.csv", home))


def test_entities_are_matched_by_name_and_merged_by_time(tmp_path):
    rows = [
        ("binary_sensor.back_door_contact", "off", 0),
        ("binary_sensor.back_door_contact", "on", 5),
        ("binary_sensor.lounge_motion", "unavailable", 0),
        ("binary_sensor.lounge_motion", "on", 6),
        ("alarm_control_panel.mode", "armed_away", 0),
        ("sensor.kitchen_climate_temperature", "21.5", 3),
        ("light.porch", "on", 2),
    ]
    messages = import_rows(tmp_path, rows)
    assert [message.retained for message in messages] == [True] * 3 + [False] * 3
    assert [message.time for message in messages] == sorted(m.time for m in messages)
    published = replay(MAPLE, messages, messages[-1].time + 60)
    alert = next(item.payload for item in published if "/alerts/" in item.topic)
    assert alert["alert"] == "intruder" and alert["context"] == {"mode": "armed_away"}
    assert {"back_door", "lounge_motion"} <= {item["sensor"] for item in alert["evidence"]}


def test_a_statestream_sensor_receives_the_unmodified_state(tmp_path):
    home = parse_home("sensors: {dark: {topic: ha/binary_sensor/light/state, alarm_when: [off]}}")
    assert import_rows(tmp_path, [("binary_sensor.light", "on", 0)], home)[0].payload == b"on"


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_binary_sensor_of_the_example_homes_can_be_imported(tmp_path, path):
    home = load_home(path)
    names = [name for name, s in home.sensors.items() if not (s.states or s.is_numeric)]
    assert names
    for state, expected in (("off", "clear"), ("on", "alarm")):
        rows = [(f"binary_sensor.{name}", "off", 0) for name in names]
        rows += [(f"binary_sensor.{name}", state, 1) for name in names]
        readings = believed_at(home, import_rows(tmp_path, rows, home)).readings
        assert {readings[name] for name in names} == {expected}


@pytest.mark.parametrize(
    ("rows", "expected_error"),
    [
        ([("light.porch", "on", 0)], r"none of its entities \(light.porch\) is in the home"),
        ([("sensor.sink", "on", 0), ("switch.sink", "on", 0)], ":3: both sensor.sink and switch"),
        ([("sensor.sink", "on", 61)], ":2: .* is not a time"),
    ],
)
def test_an_export_that_does_not_match_the_home_is_rejected(tmp_path, rows, expected_error):
    with pytest.raises(InputError, match=expected_error):
        import_rows(tmp_path, rows)


PANEL_HOME = """
preset: residential
context: {panel: {kind: panel, topic: %s}}
sensors:
  front_door: {kind: contact, topic: zigbee2mqtt/Front door}
  hall_smoke: {kind: smoke, topic: zigbee2mqtt/Hall smoke}
"""


@pytest.mark.parametrize(
    ("topic", "other_rows"),
    [
        ("alarmo/state", []),
        ("ring/1/alarm/2/mode", []),
        ("alarmo/state", [("alarm_control_panel.shed", "disarmed", 11)]),
    ],
)
def test_the_panel_entity_is_matched(tmp_path, topic, other_rows):
    home = parse_home(PANEL_HOME % topic)
    rows = [
        *other_rows,
        ("alarm_control_panel.alarmo", "disarmed", 0),
        ("alarm_control_panel.alarmo", "armed_away", 10),
        ("binary_sensor.front_door_contact", "off", 0),
        ("binary_sensor.front_door_contact", "on", 30),
    ]
    messages = import_rows(tmp_path, rows, home)
    published = replay(home, messages, messages[-1].time + 120)
    assert "intruder" in {item.payload["alert"] for item in published if "/alerts/" in item.topic}


def test_unmatched_entities_and_sensors_are_named(tmp_path, caplog):
    rows = [("binary_sensor.front_door", "on", 0), ("binary_sensor.smoke_1", "on", 0)]
    import_rows(tmp_path, rows, parse_home(PANEL_HOME % "alarmo/state"))
    assert [message.rpartition(": ")[2] for message in caplog.messages] == [
        "binary_sensor.smoke_1",
        "panel, hall_smoke",
    ]


def test_a_missing_column_is_named(tmp_path):
    (tmp_path / "history.csv").write_text("My export\nEntity ID;last_changed\n")
    with pytest.raises(InputError, match=":2: the header has no column state;"):
        list(read_history(tmp_path / "history.csv", MAPLE))
