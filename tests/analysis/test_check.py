"""Tests the predictions of `check`, most of them against the engine."""

from math import exp
from pathlib import Path
from random import Random

import pytest

from edged.analysis.check import alert_evaluator
from edged.analysis.check.checker import check
from edged.analysis.simulation import find_first_alerts, start_simulation
from edged.config.load import home_from_data, load_home, parse_home
from edged.config.values import YEAR
from edged.engine.events import AlertRaised
from edged.engine.messages import Message

ROOT = Path(__file__).parents[2]
HOMES = ROOT / "tests/cases/homes"


def generate_random_home(seed, sensors=3):
    random = Random(seed)
    causes = {
        "event": {"prior": 10 ** random.uniform(-6, -3)},
        "brief": {
            "prior": 10 ** random.uniform(-4, -2),
            "lasts": f"{random.randint(10, 100)}s",
            "when": [{"if": {"mode": "busy"}, "prior": 0.05}],
        },
        "steady": {"prior": 10 ** random.uniform(-6, -3)},
    }
    specs = {
        f"s{index}": {
            "topic": f"s/{index}",
            "kind": random.choice(["smoke", "motion", "contact", "water"]),
            "detects": {
                cause: round(random.uniform(0.1, 0.9), 2)
                for cause in causes
                if cause == "event" or random.random() < 0.6
            },
            "false_alarm": {"prior": 1e-4, "lasts": random.choice(["20s", "2min"])},
            "responds_within": random.choice(["0s", "30s", "2min"]),
            "hold": random.choice(["20s", "5min"]),
        }
        for index in range(sensors)
    }
    alert = {
        "threshold": random.choice([0.01, 0.1, 0.5]),
        "confirm": random.choice(["0s", "0s", "30s"]),
        "backstop": random.choice(["never", "90s"]),
    }
    if all(spec["kind"] != "smoke" for spec in specs.values()):
        del alert["backstop"]
    context = {"mode": {"topic": "mode"}}
    return home_from_data(
        {"context": context, "causes": causes, "sensors": specs, "alerts": {"event": alert}}
    )


def assert_engine_agrees(home):
    for name, alert in check(home).alerts.items():
        for scenario in [
            *alert.alone,
            *(entry for context_result in alert.contexts for entry in context_result.together),
        ]:
            given = dict.fromkeys(home.sensors, "clear") | scenario.readings | scenario.context
            first_alert = find_first_alerts(home, given, within=6000).get(name)
            expected = scenario.reason and (pytest.approx(scenario.after, abs=1), scenario.reason)
            assert first_alert == expected, scenario


def list_single_sensor_results(home):
    return [scenario for alert in check(home).alerts.values() for scenario in alert.alone]


def list_warning_kinds(text):
    return [
        (warning.kind, warning.sensor or warning.alert)
        for warning in check(parse_home(text)).warnings
    ]


@pytest.mark.parametrize(
    "path",
    [HOMES / "maple.yaml", ROOT / "tests/pinned/homes/house.yaml", ROOT / "config/house.yaml"],
)
def test_time_to_alert_matches_engine(path):
    assert_engine_agrees(load_home(path))


@pytest.mark.parametrize("seed", range(20))
def test_time_to_alert_matches_engine_in_random_homes(seed):
    assert_engine_agrees(generate_random_home(seed))


def test_each_sensor_is_evaluated_in_each_distinct_context():
    cases = [
        entry
        for entry in list_single_sensor_results(load_home(HOMES / "maple.yaml"))
        if "kitchen_heat" in entry.readings
    ]
    assert [(scenario.context, scenario.after, scenario.reason) for scenario in cases] == [
        ({}, 60, "backstop"),
        ({"stove": "on"}, 0, "threshold"),
        ({"mode": "armed_away"}, 60, "backstop"),
    ]


def test_tracked_cause_starts_from_idle_steady_state():
    home = parse_home("""
causes: {worn: {prior: 0.01, memory: 2h}}
sensors: {hum: {topic: hum, given: [worn], table: [[true, 0.5], [false, 0.2]]}}
alerts: {worn: {threshold: 0.9}}
""")
    driver = start_simulation(home, {"hum": "clear"})
    driver.advance_to(36000)
    driver.feed(Message(36000, "hum", b"on"))
    first_alert = next(
        time for time, event in driver.iterate_until(72000) if isinstance(event, AlertRaised)
    )
    (scenario,) = list_single_sensor_results(home)
    assert scenario.after == first_alert - 36000 > 300


def test_alerting_sets_are_minimal():
    armed = check(load_home(HOMES / "maple.yaml")).alerts["intruder"].contexts[1]
    assert armed.context == {"mode": "armed_away"}
    assert [list(scenario.readings) for scenario in armed.together] == [
        ["back_door", "camera_person"],
        ["back_door", "lounge_motion"],
    ]
    assert armed.all_sets_tried


def test_greedy_search_finds_set_when_budget_is_exhausted():
    sensor = {"detects": {"event": 0.02}, "false_alarm": {"prior": 0.002}}
    home = home_from_data(
        {
            "causes": {"event": {"prior": 1e-6}},
            "sensors": {f"s{i}": {"topic": f"s/{i}", **sensor} for i in range(30)},
            "alerts": {"event": {"threshold": 0.5}},
        }
    )
    (context_result,) = check(home).alerts["event"].contexts
    # Each alarm multiplies the odds by 10.98.
    assert [len(scenario.readings) for scenario in context_result.together] == [6]
    assert not context_result.all_sets_tried


def test_yearly_rates_of_one_detector():
    (context_result,) = check(load_home(HOMES / "smoke.yaml")).alerts["fire"].contexts
    nuisance = 1 - (1 - 0.05 * 0.99) * (1 - 0.0001 * 0.95)
    assert context_result.false_alerts_a_year == pytest.approx(0.999 * nuisance * YEAR / 300)
    assert context_result.caught == pytest.approx(1 - 0.001 * (1 - nuisance))


def test_only_alarms_that_outlast_the_backstop_count_as_false_alerts():
    home = parse_home("""
causes: {fire: {prior: 1e-9}, toast: {every: 1d, lasts: 30s}}
sensors: {smoke: {topic: s, kind: smoke, detects: {fire: 0.9, toast: 0.5}}}
alerts: {fire: {threshold: 0.5, backstop: 60s}}
""")
    (context_result,) = check(home).alerts["fire"].contexts
    assert context_result.false_alerts_a_year == pytest.approx(365.25 * 0.5 * exp(-2), rel=0.002)


def test_yearly_rates_ignore_competitor_memory_and_are_none_for_tracked_event():
    text = """
causes: {intruder: {prior: 1e-4}, guest: {prior: 0.001, memory: 1h}}
sensors: {motion: {topic: m, detects: {intruder: 0.9, guest: 0.5}}}
alerts: {intruder: {threshold: 0.05}, guest: {threshold: 0.5}}
"""
    alerts = check(parse_home(text)).alerts
    (context_result,) = alerts["intruder"].contexts
    assert alerts["intruder"].memory_left_out == ["guest"]
    assert context_result.false_alerts_a_year == pytest.approx(0.0005 * YEAR / 300, rel=0.001)
    assert alerts["guest"].contexts[0].false_alerts_a_year is None


def simulate_window(home, random):
    """Return whether the event occurred, and whether the engine alerted."""
    present = {name: entry for name, entry in home.causes.items() if random.random() < entry.prior}
    durations = {}
    for name, sensor in home.sensors.items():
        sources = [(sensor.detects.get(name, 0), cause.lasts) for name, cause in present.items()]
        sources.append((sensor.false_alarm.prior, sensor.false_alarm.lasts))
        if means := [mean for probability, mean in sources if random.random() < probability]:
            durations[name] = max(random.expovariate(1 / mean) if mean else 300 for mean in means)
    if not durations:
        return "fire" in present, False
    driver = start_simulation(
        home, {name: "alarm" if name in durations else "clear" for name in home.sensors}
    )
    for name in sorted(durations, key=durations.get):
        if any(
            isinstance(event, AlertRaised) for _, event in driver.iterate_until(durations[name])
        ):
            return "fire" in present, True
        driver.feed(Message(durations[name], name, b"off"))
    return "fire" in present, False


def test_yearly_rates_match_windows_simulated_in_engine():
    home = parse_home("""
causes: {fire: {prior: 0.15}, toast: {prior: 0.5, lasts: 60s}}
sensors:
  a: {topic: a, kind: smoke, detects: {fire: 0.7, toast: 0.9}, false_alarm: {prior: 0.05, lasts: 20s}}
  b: {topic: b, kind: smoke, detects: {fire: 0.6, toast: 0.4}, false_alarm: {prior: 0.05, lasts: 20s}}
alerts: {fire: {threshold: 0.9, backstop: 40s}}
""")  # noqa: E501
    random = Random(1)
    windows = [simulate_window(home, random) for _ in range(1500)]
    (context_result,) = check(home).alerts["fire"].contexts
    false_rate = windows.count((False, True)) / len(windows) * YEAR / 300
    caught = windows.count((True, True)) / sum(real for real, _ in windows)
    assert context_result.false_alerts_a_year == pytest.approx(false_rate, rel=0.1)
    assert context_result.caught == pytest.approx(caught, abs=0.05)


@pytest.mark.parametrize("name", ["maple", "burglary", "tank"])
def test_sampled_rates_approximate_enumerated_rates(name, monkeypatch):
    home = load_home(HOMES / f"{name}.yaml")
    exact = check(home)
    monkeypatch.setattr(alert_evaluator, "MAX_ENUMERATED_PATTERN_COUNT", 1)
    for alert, alert_result in check(home).alerts.items():
        for sampled, enumerated in zip(
            alert_result.contexts, exact.alerts[alert].contexts, strict=True
        ):
            assert sampled.sampled and not enumerated.sampled
            assert sampled.false_alerts_a_year == pytest.approx(
                enumerated.false_alerts_a_year, rel=0.3
            )
            assert sampled.caught == pytest.approx(enumerated.caught, abs=0.05)


def test_unreachable_threshold_warning_gives_ceiling():
    (warning,) = check(
        parse_home("""
causes: {home: {prior: 0.25}}
sensors:
  a: {topic: a, given: [home], table: [[true, 0.8], [false, 0.6]]}
  b: {topic: b, given: [home], table: [[true, 0.9], [false, 0.6]]}
alerts: {home: {threshold: 0.95}}
""")
    ).warnings
    assert warning.kind == "never_opens"
    assert "its ceiling is 40%" in warning.message


@pytest.mark.parametrize(("backstop", "expected"), [("0s", []), ("60s", [("never_opens", "co")])])
def test_unreachable_threshold_is_no_warning_with_zero_backstop(backstop, expected):
    actual = list_warning_kinds(f"""
causes: {{co: {{prior: 1e-6}}}}
sensors: {{boiler: {{topic: b, kind: co, detects: {{co: 0.9}}, false_alarm: {{prior: 0.01}}}}}}
alerts: {{co: {{threshold: 0.5, backstop: {backstop}}}}}
""")
    assert actual == expected


def test_impossible_evidence_keeps_last_posterior():
    home = parse_home("""
causes: {leak: {prior: 0.01}}
sensors:
  a: {topic: a, detects: {leak: 0.5}}
  b: {topic: b, detects: {leak: 1}, responds_within: 10s}
alerts: {leak: {threshold: 0.5, confirm: 45s}}
""")
    assert [scenario.after for scenario in list_single_sensor_results(home)] == [45, 45]
    assert_engine_agrees(home)


def test_hold_shorter_than_confirm_never_alerts():
    (warning,) = check(
        parse_home("""
causes: {intruder: {prior: 0.001}}
sensors: {door: {topic: d, kind: contact, hold: 20s, detects: {intruder: 0.9}}}
alerts: {intruder: {threshold: 0.5, confirm: 30s}}
""")
    ).warnings
    assert "never for the 30s of `confirm`" in warning.message


@pytest.mark.parametrize(
    ("detects", "expected_text"), [(0.1, "every sensor quiet"), (0.9, "no evidence")]
)
def test_alert_open_with_idle_sensors_is_a_warning(detects, expected_text):
    (warning,) = check(
        parse_home(f"""
context: {{night: {{between: ["23:00", "06:00"]}}}}
causes: {{asleep: {{prior: 0.1, when: [{{if: {{night: on}}, prior: 0.8}}]}}}}
sensors: {{bed: {{topic: b, detects: {{asleep: {detects}}}, false_alarm: {{prior: 0.01}}}}}}
alerts: {{asleep: {{threshold: 0.5}}}}
""")
    ).warnings
    assert warning.kind == "open_at_rest"
    assert expected_text in warning.message and "night=on" in warning.message


def test_ineffective_sensors_are_reported_unless_they_explain_away_alarms():
    assert list_warning_kinds("""
causes: {leak: {prior: 0.01}, mop: {prior: 0.01}, cat: {prior: 0.1}}
sensors:
  wet: {topic: w, detects: {leak: 0.9, mop: 0.5}}
  bucket: {topic: b, detects: {mop: 0.9}}
  coin: {topic: c, given: [leak], table: [[true, 0.3], [false, 0.3]]}
  flap: {topic: f, detects: {cat: 0.9}}
  logged: {topic: l}
alerts: {leak: {threshold: 0.5}}
""") == [("changes_nothing", name) for name in ("coin", "flap", "logged")]


@pytest.mark.parametrize(
    ("sure", "expected"),
    [
        ("given: [fire], table: [[true, 0.9999], [false, 0.1]]", [("veto", "sure")]),
        ("detects: {fire: 1}, false_alarm: {prior: 0.1}", [("veto", "sure")]),
        ("detects: {fire: 0.6}, false_alarm: {prior: 0.1}", []),
    ],
)
def test_vetoing_quiet_sensor_is_a_warning(sure, expected):
    actual = list_warning_kinds(f"""
causes: {{fire: {{prior: 0.001}}}}
sensors:
  a: {{topic: a, detects: {{fire: 0.5}}, false_alarm: {{prior: 0.001}}}}
  b: {{topic: b, detects: {{fire: 0.5}}, false_alarm: {{prior: 0.001}}}}
  sure: {{topic: s, {sure}}}
alerts: {{fire: {{threshold: 0.5}}}}
""")
    assert actual == expected


@pytest.mark.parametrize("name", ["house", "minimal", "smoke"])
def test_example_homes_have_no_warnings(name):
    assert check(load_home(ROOT / f"config/{name}.yaml")).warnings == []


def test_alert_in_component_joined_only_by_another_alert():
    home = parse_home("""
causes: {leak: {prior: 0.01}, fire: {prior: 0.01}}
sensors: {wet: {topic: w, detects: {leak: 0.9}}, smoke: {topic: s, detects: {fire: 0.9}}}
alerts: {leak: {threshold: 0.5}, any: {event: [leak, fire], threshold: 0.5}}
""")
    alerts = check(home).alerts
    assert [scenario.readings for scenario in alerts["leak"].alone] == [{"wet": "alarm"}]
    assert len(alerts["any"].alone) == 2
    assert_engine_agrees(home)
