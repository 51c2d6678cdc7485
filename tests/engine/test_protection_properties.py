"""Seeded properties of a preset home."""

import itertools
from math import inf
from random import Random

import pytest

from tests.support.preset_house import SENSORS, create_preset_house, get_advisories, get_openings

NIGHT = 13 * 3600
MODES = ["disarmed", "armed_away", "armed_night", "armed_home"]
GROUPS = {
    "fire": [name for name, keys in SENSORS.items() if keys["kind"] in ("smoke", "heat")],
    "leak": ["sink", "washer"],
    "intrusion": [
        name for name, keys in SENSORS.items() if keys["kind"] in ("contact", "glass", "motion")
    ],
}


def sample_alarm(rng, sensors, start, spread):
    time = start + rng.uniform(0, spread)
    return (
        rng.choice(sensors),
        time,
        time + rng.choice([0.5, 4, 20, 45, 200]) * rng.uniform(0.8, 1.2),
    )


def to_messages(alarms):
    messages = []
    for sensor, start, end in alarms:
        values = (60 + start % 50, 20) if sensor == "lounge_climate" else ("on", "off")
        messages += zip((start, end), (sensor, sensor), values, strict=True)
    return sorted(messages)


def overlaps(alarm, alarms):
    return any(o[0] == alarm[0] and o[1] - 2 < alarm[2] and alarm[1] < o[2] + 2 for o in alarms)


def sample_alarms(rng, sensors, start, spread, count):
    alarms = []
    while len(alarms) < count:
        alarm = sample_alarm(rng, sensors, start, spread + 50 * len(alarms) * (rng.random() < 0.3))
        alarms += [] if overlaps(alarm, alarms) else [alarm]
        spread *= 1.05
    return alarms


def find_first_alert_time(mode, pets, start, alarms):
    house = create_preset_house(pets=pets).at(start - 20, panel=mode)
    for time, topic, payload in to_messages(alarms):
        house.send(time, topic, payload)
    return min((time for time, _ in get_openings(house.at(house.now + 600))), default=inf)


def check_further_alarm(seed):
    rng = Random(seed)
    sensors, start = GROUPS[rng.choice(list(GROUPS))], rng.choice([100, NIGHT])
    mode, pets = rng.choice(MODES), rng.random() < 0.3
    alarms = sample_alarms(rng, sensors, start, rng.choice([5, 60, 400]), rng.randint(2, 5))
    rng.shuffle(alarms)
    times = [
        find_first_alert_time(mode, pets, start, alarms[:n]) for n in range(1, len(alarms) + 1)
    ]
    # A posterior that time alone carries over its threshold is noticed within a second.
    assert all(b <= a + 1 for a, b in itertools.pairwise(times)), (mode, alarms, times)


@pytest.mark.parametrize("seed", range(40))
def test_a_further_alarm_never_makes_an_alert_later(seed):
    check_further_alarm(seed)


def generate_inputs(rng, count):
    time = rng.choice([0, NIGHT])
    for _ in range(count):
        time += rng.choice([0.5, 3, 15, 40, 200, 1000]) * rng.uniform(0.5, 1.5)
        topic = rng.choice([*SENSORS, "panel", "panel", "edged/home/command"])
        if topic == "panel":
            payload = rng.choice([*MODES, "pending", "triggered"])
        elif topic in SENSORS:
            values = [20, 20, 70, 80] if topic == "lounge_climate" else ["on", "off", "off"]
            payload = rng.choice([*values, *values, "unavailable"])
        else:
            action = rng.choice(["ack", "silence", "resolve", "bypass", "test"])
            keys = {"alert": rng.choice(["fire", "leak", "intruder"]), "for": rng.choice([60, 900])}
            payload = {"action": action, "sensor": rng.choice(list(SENSORS)), **keys}
        yield time, topic, payload


def check_restarts(seed):
    rng = Random(seed)
    steady, restarted = create_preset_house(), create_preset_house()
    for time, topic, payload in generate_inputs(rng, 60):
        if rng.random() < 0.4:
            moment = rng.uniform(restarted.now, time)
            restarted.at(moment).restart(moment).resume()
        steady.send(time, topic, payload)
        restarted.send(time, topic, payload)
    end = steady.now + 2000
    steady.at(end), restarted.at(end)
    for get_log in (lambda house: house.alert_log, get_advisories):
        expected, actual = (sorted(get_log(h), key=lambda e: e[0]) for h in (steady, restarted))
        assert [entry[0] for entry in actual] == pytest.approx([e[0] for e in expected], abs=1)
    assert sorted(a["id"] for a in restarted.alerts) == sorted(a["id"] for a in steady.alerts)


@pytest.mark.parametrize("seed", range(12))
def test_an_instant_restart_at_any_point_changes_no_alert_or_advisory(seed):
    check_restarts(seed)


def check_commands(seed):
    rng = Random(seed)
    alert, sensor, backstop = rng.choice(
        [("fire", "hall_smoke", 60), ("leak", "sink", 90), ("intruder", "back_door", 62)]
    )
    house = create_preset_house("armed_away" if alert == "intruder" else "disarmed")
    inputs = [(100, sensor, "on"), (rng.uniform(110, 400), sensor, "off")]
    for _ in range(rng.randint(1, 5)):
        action = rng.choice(["ack", "silence", "resolve", "drill", "label"])
        command = {"action": action, "alert": alert, "for": "7d", "real": False}
        inputs.append((rng.uniform(0, 900), "edged/home/command", command))
    for time, topic, payload in sorted(inputs, key=lambda entry: entry[0]):
        house.send(time, topic, payload)
    start = 901 + rng.choice([0, 100, 5000])
    house.at(start, **{sensor: "on"}).at(start + backstop)
    assert any(time >= start and reason != "drill" for time, _, reason in house.alert_log), inputs


@pytest.mark.parametrize("seed", range(20))
def test_no_command_hides_a_later_separate_incident(seed):
    check_commands(seed)
