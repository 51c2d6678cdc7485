"""A cause with `skips_backstop` takes its sensors out of the backstops while it can occur."""

import pytest

from edged.config.load import parse_home
from edged.config.validation_errors import HomeError
from tests.support.engine_harness import EngineHarness

HOME = """
preset: residential
context:
  panel: {kind: panel, topic: panel}
  vacuum_state: {topic: vacuum_state}
causes:
  vacuum: {prior: 0, when: [{if: {vacuum_state: cleaning}, prior: 0.5}], skips_backstop: true}
sensors:
  lounge: {kind: motion, topic: lounge, tamper: {topic: lounge_tamper}, detects: {vacuum: 0.5}}
  office: {kind: motion, topic: office}
  front_door: {kind: contact, topic: front_door}
"""


def run_trips(topic, vacuum_state):
    idle = dict.fromkeys(("lounge", "office", "front_door", "lounge_tamper"), "off")
    house = EngineHarness(HOME).at(0, True, panel="armed_away", vacuum_state=vacuum_state, **idle)
    for time in (1000, 1100, 1200):
        house.send(time, topic, "on").send(time + 30, topic, "off")
    return [alert for _, alert, _ in house.at(2000).alert_log][:1]


@pytest.mark.parametrize(
    ("topic", "vacuum_state", "expected_alerts"),
    [
        ("lounge", "cleaning", []),
        ("lounge", "docked", ["intruder"]),
        ("office", "cleaning", ["intruder"]),
        ("front_door", "cleaning", ["intruder"]),
        ("lounge_tamper", "cleaning", ["intruder"]),
    ],
)
def test_only_the_alarms_that_the_cause_can_explain_are_skipped(
    topic, vacuum_state, expected_alerts
):
    assert run_trips(topic, vacuum_state) == expected_alerts


def test_a_safety_sensor_cannot_skip_its_backstop():
    with pytest.raises(HomeError, match="only for intrusion sensors"):
        parse_home(HOME + "  smoke: {kind: smoke, topic: smoke, detects: {vacuum: 0.1}}\n")
