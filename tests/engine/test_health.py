"""Simulated months, in which readings are drawn from the home's own numbers."""

import json
from random import Random

import pytest

from edged.engine.health import MAX_ASSESSED_SENSOR_COUNT
from tests.support.engine_harness import CASES, EngineHarness

DAY = 86400
WINDOW = 300
NAMES = ["a", "b", "c", "d", "e"]


def build_room_home(kind="motion"):
    sensor = {"kind": kind, "detects": {"visitor": 0.85}, "false_alarm": {"every": "5d"}}
    return json.dumps(
        {
            "causes": {"visitor": {"every": "4h"}},
            "sensors": {name: sensor | {"topic": name} for name in NAMES},
            "alerts": {"visitor": {"threshold": 0.99, "repeat": "never"}},
        }
    )


def simulate_days(timeline, rng, days, faults, visits_every=4 * 3600):
    """`faults` gives a sensor's chance of sounding in a window, whatever is going on."""
    start = timeline.now
    timeline.at(start, **dict.fromkeys(NAMES, "off"))
    for window in range(1, days * DAY // WINDOW):
        probability = 0.85 if rng.random() < WINDOW / visits_every else WINDOW / (5 * DAY)
        sounding = [name for name in NAMES if rng.random() < faults.get(name, probability)]
        for offset, payload in ((0, "on"), (30, "off")):
            for index, name in enumerate(sounding):
                timeline.send(start + window * WINDOW + offset + index, name, payload)
    return timeline


def find_ever_broken(timeline, names=NAMES):
    return {
        n
        for n in names
        if any(h["status"] == "broken" for h in timeline.get_payloads(f"health/{n}"))
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_month_flags_a_chattering_sensor_and_a_dead_one_and_no_other(seed):
    timeline = simulate_days(EngineHarness(build_room_home()), Random(seed), 30, {"a": 0.3, "b": 0})
    assert find_ever_broken(timeline) == {"a", "b"}
    assert [timeline.get_health(name) for name in NAMES] == ["broken", "broken", "ok", "ok", "ok"]
    assert timeline.alerts[-1]["health"] == {"a": "broken", "b": "broken"}
    assert {entry["sensor"] for entry in timeline.alerts[-1]["evidence"]} <= {"c", "d", "e"}


@pytest.mark.parametrize("visits_every", [4 * 3600, 900])
def test_healthy_sensors_are_not_flagged_even_in_a_busier_house_than_was_written(visits_every):
    assert not find_ever_broken(
        simulate_days(EngineHarness(build_room_home()), Random(7), 10, {}, visits_every)
    )


def test_a_fault_verdict_takes_a_day_and_wears_off():
    timeline = simulate_days(EngineHarness(build_room_home()), Random(1), 3, {"a": 0.5})
    verdicts = (p for p in timeline.published if p.event.payload.get("status") == "broken")
    assert next(verdicts).time > DAY
    assert simulate_days(timeline, Random(2), 1, {}).get_health("a") == "ok"


@pytest.mark.parametrize(("kind", "counts"), [("motion", False), ("water", True)])
def test_a_broken_sensors_alarm_counts_only_for_safety_and_water(kind, counts):
    timeline = simulate_days(EngineHarness(build_room_home(kind)), Random(1), 3, {"a": 0.5})
    before = timeline.at(timeline.now + 2 * WINDOW).compute_posterior("visitor")
    assert timeline.get_health("a") == "broken"
    assert (timeline.at(timeline.now, a="on").compute_posterior("visitor") > before) == counts


def test_a_trusted_sensor_is_never_flagged():
    text = build_room_home().replace('"topic": "a"', '"topic": "a", "trusted": true')
    assert find_ever_broken(
        simulate_days(EngineHarness(text), Random(1), 3, {"a": 0.5, "b": 0.5})
    ) == {"b"}


def test_a_gauge_that_reads_at_random_is_flagged_and_its_twin_is_not():
    timeline, rng = EngineHarness((CASES / "homes/tank.yaml").read_text()), Random(3)
    topics = [sensor.topic[0] for sensor in timeline.home.sensors.values()]
    states = timeline.home.sensors["gauge_1"].states
    for window in range(7 * DAY // WINDOW):
        timeline.send(window * WINDOW, topics[0], rng.choice(states))
        timeline.send(window * WINDOW, topics[1], rng.choices(states, [0.15, 0.7, 0.15])[0])
    assert "gauge_2" not in find_ever_broken(timeline, ["gauge_1", "gauge_2"])
    assert "gauge_1" in find_ever_broken(timeline, ["gauge_1", "gauge_2"])


def test_many_silent_sensors_is_assessed_in_turns():
    sensor = {"detects": {"visitor": 0.9}, "false_alarm": {"prior": 1e-300}}
    names = [f"s{index}" for index in range(2 + 2 * MAX_ASSESSED_SENSOR_COUNT)]
    sensors = {name: sensor | {"topic": name} for name in names}
    timeline = EngineHarness(
        json.dumps({"causes": {"visitor": {"prior": 0.1}}, "sensors": sensors})
    )
    timeline.at(0, **dict.fromkeys(names, "off"))
    for turn in (1, 2):
        timeline.at(turn * 1000, s0="on", s1="on").at(turn * 1000 + 200, s0="off", s1="off")
        suspected = [s for s in timeline.engine.state.sensors.values() if s.dead_score.score]
        assert len(suspected) == turn * MAX_ASSESSED_SENSOR_COUNT
