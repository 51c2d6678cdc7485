import pytest

from edged.engine.times import parse_time
from tests.support.engine_harness import HOUSE, EngineHarness, create_quiet_house


def test_switching_the_stove_off_does_not_turn_toast_into_fire():
    kept_on = create_quiet_house(stove="on").at(10, kitchen="on").at(40)
    switched_off = create_quiet_house(stove="on").at(10, kitchen="on").at(15, stove="off").at(40)
    assert switched_off.compute_posterior("fire") == kept_on.compute_posterior("fire")


def test_an_old_context_does_not_explain_a_new_alarm():
    late = create_quiet_house(stove="on").at(10, stove="off").at(71, kitchen="on")
    assert late.compute_posterior("fire") == create_quiet_house().at(
        71, kitchen="on"
    ).compute_posterior("fire")


def test_context_keeps_its_value_through_unavailable_until_stale():
    text = HOUSE.replace("{topic: mode}", "{topic: mode, stale_after: 1h}")
    timeline = create_quiet_house(text, mode="away").at(10, mode="unavailable")
    assert timeline.at(3000, door="open", motion="on").alerts
    assert not create_quiet_house(text, mode="away").at(4000, door="open", motion="on").alerts


def test_motion_that_was_on_at_arming_is_no_evidence_until_it_clears():
    timeline = create_quiet_house(mode="home").at(10, motion="on", camera="on").at(20, mode="away")
    assert not timeline.at(2000, door="open").at(2100).alerts
    assert timeline.at(2110, camera="off").at(2111, camera="on").alerts


def test_a_door_trips_only_on_the_change_to_open():
    timeline = create_quiet_house(mode="away", door="open").at(10, camera="on")
    assert not timeline.at(20, door="unavailable").at(21, door="open").alerts
    assert timeline.at(30, door="closed").at(31, door="open").alerts


NIGHT = """
timezone: Europe/Berlin
context: {night: {between: ["23:00", "06:30"]}}
causes: {a: {prior: 0.1, when: [{if: {night: on}, prior: 0.9}]}}
alerts: {a: {threshold: 0.5, repeat: never}}
"""


@pytest.mark.parametrize(
    ("evening", "on", "off"),
    [
        ("2027-01-04T12:00Z", "2027-01-04T22:00:00Z", "2027-01-05T05:30:00Z"),
        ("2027-03-27T12:00Z", "2027-03-27T22:00:00Z", "2027-03-28T04:30:00Z"),
        ("2027-10-30T12:00Z", "2027-10-30T21:00:00Z", "2027-10-31T05:30:00Z"),
    ],
)
def test_between_follows_local_time_through_daylight_saving(evening, on, off):
    timeline = EngineHarness(NIGHT)
    timeline.engine.set_wall_offset(parse_time(evening), 0)
    states = timeline.at(20 * 3600).get_payloads("state/a")
    assert [(state["time"], state["active"]) for state in states[1:]] == [(on, True), (off, False)]


THROUGH_TABLES = """
context: {mode: {topic: mode}}
causes:
  intruder: {prior: 1e-4}
  resident: {prior: 0.9, when: [{if: {mode: away}, prior: 1e-6}]}
  person:
    given: [intruder, resident]
    table: [[true, true, 1], [true, false, 1], [false, true, 0.5], [false, false, 0]]
sensors:
  motion: {kind: motion, topic: motion, MODEL}
alerts: {intruder: {threshold: 0.3}}
"""
MODELS = [
    "detects: {person: 0.9}, false_alarm: {prior: 1e-5}",
    "given: [person], table: [[true, 0.9], [false, 1e-5]]",
]


@pytest.mark.parametrize("model", MODELS)
def test_the_exit_delay_reaches_through_tables_and_hidden_causes(model):
    timeline = EngineHarness(THROUGH_TABLES.replace("MODEL", model)).at(0, mode="home")
    timeline.at(10, motion="on").at(20, mode="away").at(40, motion="off").at(100, motion="on")
    assert timeline.alert_log == [(100, "intruder", "threshold")]


@pytest.mark.parametrize("model", MODELS)
def test_an_old_context_stops_explaining_a_table_sensor_that_keeps_sounding(model):
    text = THROUGH_TABLES.replace("MODEL", model).replace("kind: motion, ", "")
    timeline = (
        EngineHarness(text).at(0, mode="home").at(10, motion="on").at(20, mode="away").at(500)
    )
    assert timeline.alert_log == [(pytest.approx(380, abs=1), "intruder", "threshold")]
