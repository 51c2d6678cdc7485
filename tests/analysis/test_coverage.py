"""Holds the statements of `check` to fresh engines that receive real device messages."""

import json
from functools import cache
from itertools import permutations
from math import inf

import pytest

from edged.analysis.check.checker import check
from edged.analysis.explain import what_if
from edged.analysis.simulation import find_first_alerts
from edged.cli.main import main
from edged.config.load import parse_home
from tests.analysis.test_check import assert_engine_agrees
from tests.support.engine_harness import EngineHarness

PRESET_HOME = """
preset: residential
timezone: UTC
context:
  panel: {kind: panel, topic: panel}
sensors:
  kitchen_smoke: {kind: smoke, room: kitchen, topic: zigbee2mqtt/kitchen_smoke}
  hall_smoke: {kind: smoke, room: hall, topic: zigbee2mqtt/hall_smoke}
  climate: {kind: heat, room: kitchen, topic: zigbee2mqtt/climate}
  boiler: {kind: co, topic: zigbee2mqtt/boiler}
  sink: {kind: water, topic: zigbee2mqtt/sink}
  bath: {kind: water, topic: zigbee2mqtt/bath}
  front_door: {kind: contact, room: hall, topic: zigbee2mqtt/front_door}
  bedroom_window: {kind: contact, room: bedroom, topic: zigbee2mqtt/bedroom_window}
  cat_flap: {kind: contact, topic: zigbee2mqtt/cat_flap}
  hall_motion: {kind: motion, room: hall, topic: zigbee2mqtt/hall_motion}
  lounge_motion: {kind: motion, room: lounge, topic: zigbee2mqtt/lounge_motion}
  lounge_glass: {kind: glass, room: lounge, topic: zigbee2mqtt/lounge_glass, field: glass}
"""
HOMES = {
    "no_pets": PRESET_HOME,
    "pets": PRESET_HOME + "pets: true\n",
    "edited": PRESET_HOME
    + """
alerts:
  leak: {backstop: never}
  intruder: {confirm: 10min}
""",
}
NOON, ONE_AM = 12 * 3600, 3600


@cache
def check_home(name):
    return check(parse_home(HOMES[name]), tables=False)


def build_payload(spec, is_alarm, temperature=70):
    values = {"contact": not is_alarm, "temperature": temperature if is_alarm else 20}
    return {spec.field: values.get(spec.field, is_alarm), "tamper": False}


def build_messages(home, kind, name, start=0):
    """Return the (time, topic, payload) of the sensor's messages in a case of `kind`."""
    spec = home.sensors[name]
    alarm, clear = build_payload(spec, True), build_payload(spec, False)
    if kind == "tamper":
        timeline = [(0, clear | {"tamper": True})]
    elif kind in ("lasting", "one_value"):
        timeline = [(0, alarm)]
    elif spec.placement:
        starts = [(30 + spec.delay) * index for index in range(3 if kind == "three_trips" else 1)]
        timeline = [step for at in starts for step in ((at, alarm), (at + spec.delay + 5, clear))]
    else:
        timeline = [(0, alarm), (0, build_payload(spec, True, 75))]
    messages = [(start + time, spec.topic[0], payload) for time, payload in timeline]
    return messages + [(0, "panel", "triggered")] * (kind == "triggered")


def measure_delay(text, alert, context, kind, names):
    harness = EngineHarness(text)
    home, start = harness.home, ONE_AM if context.get("night") == "on" else NOON
    harness.send(start - 600, "panel", context.get("panel", "disarmed"))
    for spec in home.sensors.values():
        harness.send(start - 600, spec.topic[0], build_payload(spec, False))
    messages = [m for i, name in enumerate(names) for m in build_messages(home, kind, name, 5 * i)]
    for time, topic, payload in sorted(messages, key=lambda message: message[0]):
        harness.send(start + time, topic, payload)
    harness.at(start + 3600)
    return next((time - start for time, name, _ in harness.alert_log if name == alert), inf)


def list_sensor_tuples(home, case):
    if case.kind != "two":
        return [(name,) for name in case.sensors]
    kind_count = len({home.sensors[name].kind for name in case.sensors})
    pairs = permutations(case.sensors, 2)
    return [pair for pair in pairs if len({home.sensors[name].kind for name in pair}) == kind_count]


@pytest.mark.parametrize(
    ("name", "alerts"),
    [
        ("no_pets", ["fire", "carbon_monoxide", "leak", "intruder", "break_in"]),
        ("pets", ["intruder"]),
        ("edited", ["leak", "intruder"]),
    ],
)
def test_every_statement_is_true_of_the_engine(name, alerts):
    home = parse_home(HOMES[name])
    for alert in alerts:
        for mode in check_home(name).alerts[alert].coverage:
            # The first and the last context are the most different ones.
            for context in (mode.contexts[0], *mode.contexts[1:][-1:]):
                for case in mode.cases:
                    delays = [
                        measure_delay(HOMES[name], alert, context, case.kind, names)
                        for names in list_sensor_tuples(home, case)
                    ]
                    expected = [
                        inf if time is None else time for time in (case.soonest, case.after)
                    ]
                    assert [min(delays), max(delays)] == pytest.approx(expected, abs=1), (
                        mode.mode,
                        case,
                    )
                if not mode.cases:
                    assert measure_delay(HOMES[name], alert, context, "one", ["front_door"]) == inf


def list_uncovered(home, alert, mode):
    (coverage,) = (entry for entry in check_home(home).alerts[alert].coverage if entry.mode == mode)
    return [case.description for case in coverage.cases if case.after is None]


def test_emergencies_that_never_alert_are_named():
    assert list_uncovered("pets", "intruder", "armed away") == ["motion sensors alone"]
    assert list_uncovered("no_pets", "intruder", "armed away") == ["one trip of a motion sensor"]
    assert "bedroom windows alone" in list_uncovered("pets", "break_in", "armed night")
    assert "bedroom windows alone" not in list_uncovered("pets", "break_in", "armed home")
    assert check_home("pets").unguarded == ["cat_flap"]


def test_tables_of_a_preset_home_match_the_engine():
    assert_engine_agrees(parse_home(PRESET_HOME))


@pytest.mark.parametrize(
    "kind",
    ["smoke", "heat", "co", "gas", "water", "motion", "contact", "glass", "vibration", "camera"],
)
@pytest.mark.parametrize("pets", ["true", "false"])
def test_preset_home_with_one_sensor_has_no_warning(kind, pets):
    sensors = f"{{only: {{kind: {kind}, topic: zigbee2mqtt/only}}}}"
    result = check(
        parse_home(f"preset: residential\npets: {pets}\nsensors: {sensors}"), tables=False
    )
    assert (result.warnings, result.errors) == ([], [])


def test_estimated_false_alerts_approximate_the_enumerated_ones():
    alerts = check(parse_home(PRESET_HOME)).alerts
    for name in ("fire", "leak", "carbon_monoxide"):
        by_day = alerts[name].coverage[0].false_alerts_a_year
        assert by_day == pytest.approx(alerts[name].contexts[0].false_alerts_a_year, rel=0.2)


def test_output_for_a_preset_home_is_short(tmp_path, capsys):
    (path := tmp_path / "home.yaml").write_text(HOMES["pets"])
    assert main(["check", "--strict", str(path)]) == 0
    output = capsys.readouterr().out
    assert "Alerts on any CO detector: at once." in output
    assert "NEVER on motion sensors alone." in output
    assert len(output.splitlines()) < 60
    assert main(["check", "--json", str(path)]) == 0
    (mode,) = json.loads(capsys.readouterr().out)["homes"][0]["alerts"]["carbon_monoxide"][
        "coverage"
    ]
    assert (mode["cases"][0]["sensors"], mode["cases"][0]["after"]) == (["boiler"], 0)


@pytest.mark.parametrize("state", ["armed_away", "away", "triggered"])
def test_explain_reads_the_panel_as_the_engine_does(state):
    home, given = parse_home(PRESET_HOME), {"front_door": "alarm", "panel": state}
    assert what_if(home, given).alerts["intruder"]["active"]
    assert find_first_alerts(home, given, 3600) == {"intruder": (62, "threshold")}


def test_explain_names_the_mode_that_an_alert_needs_and_omits_idle_alerts(tmp_path, capsys):
    (path := tmp_path / "home.yaml").write_text(PRESET_HOME)
    assert main(["explain", str(path), "lounge_glass=alarm", "panel=armed_home"]) == 0
    output = capsys.readouterr().out
    assert "It applies only while panel is armed_away or armed_vacation." in output
    assert "The backstop opens it if this lasts for another 1min." in output
    assert "no alert: fire, carbon_monoxide, leak." in output
    assert main(["explain", str(path), "panel=amred"]) == 2


def test_alert_without_a_sensor_kind_keeps_its_tables_in_a_preset_home():
    text = """
preset: residential
causes: {worn: {prior: 0.01}}
sensors: {hum: {topic: hum, detects: {worn: 0.9}}}
alerts: {worn: {threshold: 50%}}
"""
    (scenario,) = check(parse_home(text), tables=False).alerts["worn"].alone
    assert scenario.after == 0
