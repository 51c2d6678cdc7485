"""`kind: limit`, `kind: inactivity` and `days`."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from edged.analysis.check.checker import check
from edged.analysis.explain import what_if
from edged.analysis.replay import replay
from edged.analysis.scoring.score import score_home
from edged.config.load import expand_home, load_home, parse_home
from edged.config.validation_errors import HomeError
from edged.engine.context import is_between
from edged.engine.messages import Label, Message
from edged.interop.yaml_writer import format_document
from tests.support.engine_harness import EngineHarness

HOUR = 3600
LONDON = ZoneInfo("Europe/London")
FREEZER = "sensors:\n  freezer: {kind: limit, topic: freezer, above: -12, unit: °C, for: 30min}\n"
CARE = """
timezone: Europe/London
context: {panel: {kind: panel, exit_delay: 0s}}
sensors:
  hall: {kind: motion, topic: hall, availability: hall_link}
  door: {kind: contact, topic: door, availability: door_link}
  still: {kind: inactivity, sensors: [hall, door], RULE}
"""


def create_care_home(rule="for: 12h"):
    return (
        EngineHarness(CARE.replace("RULE", rule)).at(0, retained=True, hall="off", door="off").at(0)
    )


def get_opening_hours(home):
    return [round(time / HOUR, 2) for time, _, reason in home.alert_log if reason == "threshold"]


def to_time(text):
    return datetime.fromisoformat(text).replace(tzinfo=LONDON).timestamp()


@pytest.mark.parametrize("preset", ["", "preset: residential\n"])
def test_a_limit_alerts_once_it_has_lasted_even_across_a_restart(preset):
    home = EngineHarness(preset + FREEZER).at(0, freezer=-18).at(100, freezer=-5)
    home.at(1000, freezer=-15).at(2000, freezer=-11).restart(3000).resume().at(3500, freezer=-8)
    assert home.at(4000).alert_log == [(3800, "freezer", "threshold")]
    assert (home.alerts[0]["title"], home.alerts[0]["message"]) == (
        "Freezer: above -12 °C",
        "Freezer has been above -12 °C for 30 minutes. It last read -8 °C.",
    )
    [closed] = home.at(4100, freezer=-13).get_payloads("advisories/closed")
    assert closed["message"].endswith("Freezer is no longer above -12 °C.")


def test_a_zigbee_door_left_open_alerts():
    topic = "zigbee2mqtt/Door"
    keys = f"kind: limit, topic: {topic}, field: contact, for: 10min"
    home = EngineHarness(f"preset: residential\nsensors:\n  back: {{{keys}}}")
    home.send(0, topic, {"contact": True}).send(700, topic, {"contact": False}).at(1400)
    assert home.alert_log == [(1300, "back", "threshold")]
    assert home.alerts[0]["message"] == "Back has been open for 10 minutes."


def test_the_expansion_is_an_equal_home_and_never_takes_over_another_alert(tmp_path):
    text = "preset: residential\n" + FREEZER.replace("freezer:", "leak:")
    (path := tmp_path / "home.yaml").write_text(text + "  floor: {kind: water, topic: floor}")
    home, expanded = load_home(path), parse_home(format_document(expand_home(path)))
    assert list(home.alerts) == ["leak", "leak_limit"]
    assert (expanded.alerts, expanded.causes) == (home.alerts, home.causes)


def test_explain_counts_the_duration():
    home = parse_home(FREEZER)
    results = [
        what_if(home, {"freezer": -5}, after).alerts["freezer"] for after in ("29min", "31min")
    ]
    assert [result["active"] for result in results] == [False, True]
    assert results[0]["why"] == "It opens only when freezer is above -12 °C for 30min."


def test_check_states_each_rule_and_invents_no_rates():
    result = check(parse_home(CARE.replace("RULE", "for: 12h") + FREEZER.removeprefix("sensors:")))
    assert (result.warnings, result.errors) == ([], [])
    assert {name: (alert.condition, alert.contexts) for name, alert in result.alerts.items()} == {
        "still": ("there is no movement at hall, door for 12h, unless armed away", []),
        "freezer": ("freezer is above -12 °C for 30min", []),
    }


def test_inactivity_stays_open_until_there_is_movement():
    home = create_care_home().at(HOUR, hall="on").at(HOUR + 1, hall="off")
    home.at(5 * HOUR, hall="off", door="off").restart(6 * HOUR).resume().at(13.1 * HOUR)
    assert get_opening_hours(home) == [13]
    assert home.alerts[0]["title"] == "No movement for 12 hours"
    assert home.alerts[0]["message"].startswith("The last movement was 12 hours ago, at Hall.")
    home.at(14 * HOUR, hall_link="offline", door_link="offline").restart(50 * HOUR).resume()
    assert home.at(60 * HOUR, hall_link="online").get_state("still")["active"]
    assert not home.at(61 * HOUR, hall="on").get_state("still")["active"]
    assert home.get_payloads("advisories/closed")[0]["message"].endswith("movement at Hall.")


def test_a_sensor_that_is_stuck_in_alarm_does_not_hide_stillness():
    assert get_opening_hours(create_care_home().at(HOUR, hall="on").at(20 * HOUR)) == [14]


def test_dead_sensors_are_urgent_trouble_and_not_a_still_person():
    home = create_care_home().at(HOUR, hall_link="offline", door_link="offline").at(2 * HOUR)
    assert home.get_payloads("protection")[-1]["alerts"]["still"]["status"] == "unprotected"
    troubles = home.at(20 * HOUR).get_payloads("advisories/trouble")
    urgent = [trouble["title"] for trouble in troubles if trouble["urgent"]]
    assert (home.alerts, urgent) == ([], ["Still: cannot tell whether anyone has moved"])
    assert get_opening_hours(home.at(20 * HOUR, hall_link="online").at(22 * HOUR)) == [20.5]
    assert "Door is not reporting" in home.alerts[0]["message"]


def test_an_outage_is_not_a_still_person():
    home = create_care_home().at(HOUR).restart(20 * HOUR).resume().at(20.2 * HOUR, hall="on")
    assert home.at(21 * HOUR).alerts == []


def test_the_time_armed_away_does_not_count():
    home = create_care_home()
    home.send_command(HOUR, "arm", mode="away")
    home.restart(20 * HOUR).resume().send_command(40 * HOUR, "arm", mode="night")
    assert get_opening_hours(home.at(60 * HOUR)) == [52]


def test_resolve_restarts_the_time_and_a_bypass_suspends_it():
    home = create_care_home()
    assert home.send_command(13 * HOUR, "resolve")["ok"]
    assert home.send_command(14 * HOUR, "bypass", sensor="still", duration="16h")["ok"]
    assert get_opening_hours(home.at(31 * HOUR)) == [12, 30]


@pytest.mark.parametrize(
    ("rule", "last_movement", "expected"),
    [
        ("between: ['06:00', '10:00']", "2027-01-04T05:00", "2027-01-04T10:00"),
        ("between: ['06:00', '10:00']", "2027-01-04T06:01", "2027-01-05T10:00"),
        ("between: ['06:00', '10:00']", "2027-03-27T22:00", "2027-03-28T10:00"),
        ("between: ['06:00', '10:00']", "2027-10-30T22:00", "2027-10-31T10:00"),
        ("between: ['22:00', '03:00']", "2027-03-27T21:00", "2027-03-28T03:00"),
        ("between: ['22:00', '03:00']", "2027-01-05T00:30", "2027-01-06T03:00"),
        ("between: ['22:00', '03:00'], days: fri", "2027-01-04T12:00", "2027-01-09T03:00"),
        ("between: ['06:00', '10:00'], days: [Mon]", "2027-01-04T07:00", "2027-01-11T10:00"),
        ("between: ['08:00', '22:00'], for: 4h", "2027-01-04T17:00", "2027-01-04T21:00"),
        ("between: ['08:00', '22:00'], for: 4h", "2027-01-04T19:00", "2027-01-05T12:00"),
        ("for: 12h", "2027-10-30T22:00", "2027-10-31T09:00"),
    ],
)
def test_inactivity_follows_local_time(rule, last_movement, expected):
    home, start = parse_home(CARE.replace("RULE", rule)), to_time(last_movement)
    messages = [Message(start - 1, "door", b"on"), Message(start, "door", b"off")]
    published = replay(home, messages, until=to_time(expected) + 60)
    assert [entry.time for entry in published if "/alerts/" in entry.topic] == [to_time(expected)]


@pytest.mark.parametrize("seed", range(10))
def test_inactivity_alerts_exactly_in_each_long_gap(seed):
    generator, home = random.Random(seed), create_care_home("for: 2h")
    time, expected = 0, []
    for index in range(12):
        gap = generator.choice([60, HOUR, 1.9 * HOUR, 2.1 * HOUR, 5 * HOUR])
        expected += [round(time / HOUR + 2, 2)] if gap > 2 * HOUR else []
        if generator.random() < 0.5:
            home.at(time + 10, hall="off").restart(time + 20).resume()
        home.at(time := time + gap, door=("on", "off")[index % 2])
    assert get_opening_hours(home) == expected


def test_days_belong_to_the_start_of_a_context():
    spec = parse_home("context: {a: {between: ['22:00', '03:00'], days: weekend}}").context["a"]
    times = ["2027-01-08T23:00", "2027-01-09T01:00", "2027-01-09T23:00", "2027-01-11T01:00"]
    assert [is_between(spec, to_time(time), LONDON) for time in times] == [False, False, True, True]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("name: a", "add `for: 12h`"),
        ("for: 1h, days: mon", "`days` needs `between`"),
        ("for: 5h, between: ['06:00', '10:00']", "longer than `between`"),
        ("between: ['06:00', '10:00'], days: mon-fri", "'mon-fri' is not a day"),
        ("for: 1h, topic: a", "reads only its `sensors`"),
        ("for: 1h, false_alarm: {every: 1y}", "has no rates"),
    ],
)
def test_an_invalid_rule_is_refused(rule, expected):
    with pytest.raises(HomeError, match=expected):
        parse_home(CARE.replace("RULE", rule))


def test_score_keeps_the_sensors_that_inactivity_reads():
    home = parse_home(CARE.replace("RULE", "for: 12h"))
    messages = [Message(hour * HOUR, "hall", b"off") for hour in range(20)]
    [score] = score_home(home, messages, [Label(12 * HOUR, 19 * HOUR, "still")])
    assert score.incidents.caught == 1
