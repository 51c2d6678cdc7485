"""Seeded timelines, checked against what a plain alarm panel would report."""

import json
from itertools import pairwise
from math import inf
from random import Random

import pytest

from tests.support.preset_house import (
    SENSORS,
    build_preset_text,
    create_preset_house,
    get_advisories,
)

HOUR = 3600
MODES = ["disarmed", "arming", "armed_away", "armed_home", "armed_night"]
ALERT_BY_KIND = {"smoke": "fire", "heat": "fire", "co": "carbon_monoxide", "water": "leak"}
PERIMETER = ("front_door", "back_door", "lounge_glass")
MAX_RECORD_BYTES = 60_000


def generate_timeline(rng):
    """Yield (time, topic, payload). No alarm or clear of a sensor is as short as a bounce."""
    time, in_alarm = rng.choice([0, 10.9 * HOUR, 17.9 * HOUR]), set()
    for _ in range(50):
        time += rng.choice([3, 10, 40, 150, 900]) * rng.uniform(0.8, 1.5)
        if (choice := rng.random()) < 0.15:
            yield time, "panel", rng.choice([*MODES, "pending", "triggered", "unavailable"])
        elif choice < 0.25:
            yield time, rng.choice(["restart", "reload"]), None
        else:
            sensor = rng.choice(sorted(in_alarm if in_alarm and choice < 0.65 else SENSORS))
            in_alarm ^= {sensor}
            yield time, sensor, get_payload(sensor, sensor in in_alarm)
    for sensor in sorted(in_alarm):
        yield time + 10, sensor, get_payload(sensor, False)


def get_payload(sensor, is_alarm):
    return ((20, 70) if sensor == "lounge_climate" else ("off", "on"))[is_alarm]


def run_timeline(timeline, rng):
    house = create_preset_house(pets=rng.random() < 0.3)
    for time, topic, payload in timeline:
        if topic in ("restart", "reload"):
            text = build_preset_text(pets=rng.random() < 0.5) if topic == "reload" else None
            house.at(time).restart(time, text).resume()
        else:
            house.send(time, topic, payload)
    return house.at(house.now + 2 * HOUR)


def get_incident_spans(house):
    """Return the (alert, start, end) of each incident. Raises KeyError if one is still open."""
    end_times = {payload["incident"]: time for time, payload in get_advisories(house, "closed")}
    spans = {}
    for (time, name, _), alert in zip(house.alert_log, house.alerts, strict=True):
        spans.setdefault(alert["incident"], (name, time, end_times[alert["incident"]]))
    return list(spans.values())


def check_timeline(seed):
    rng = Random(seed)
    timeline = list(generate_timeline(rng))
    house = run_timeline(timeline, rng)
    spans, advisories = get_incident_spans(house), get_advisories(house, "below_threshold")
    assert len(json.dumps(house.engine.get_records(), allow_nan=False)) < MAX_RECORD_BYTES
    changes = [(-inf, "disarmed")]
    for time, topic, payload in timeline:
        if topic == "panel" and payload in MODES and payload != changes[-1][1]:
            changes.append((time, payload))

    def get_mode_span(time):
        start, mode = max(change for change in changes if change[0] <= time)
        return mode, start, min((other for other, _ in changes if other > time), default=inf)

    def has_incident(names, start, end):
        return any(name in names and a <= end and start <= b for name, a, b in spans)

    for time, sensor, payload in timeline:
        if sensor not in SENSORS or payload != get_payload(sensor, True):
            continue
        mode, mode_start, mode_end = get_mode_span(time)
        if alert := ALERT_BY_KIND.get(SENSORS[sensor]["kind"]):
            limit = time + HOUR + 100
            is_advised = any(time <= t <= limit and sensor in a["sensors"] for t, a in advisories)
            assert is_advised or has_incident([alert], time, limit), (sensor, time)
        is_armed = mode.startswith("armed") and mode_start + house.home.grace < time < mode_end - 63
        if is_armed and sensor in PERIMETER:
            assert has_incident(["intruder", "break_in"], time, time + 63), (sensor, time)
    for name, start, _ in spans:
        if name in ("intruder", "break_in"):
            mode, mode_start, _ = get_mode_span(start)
            assert mode.startswith("armed") and start >= mode_start + 60, (name, start)
    for name in house.home.alerts:
        times = [time for time, payload in advisories if payload["alert"] == name]
        assert all(b - a >= HOUR - 1e-6 for a, b in pairwise(times))


@pytest.mark.parametrize("seed", range(8))
def test_each_alarm_is_reported_and_each_intrusion_had_its_entry_delay(seed):
    check_timeline(seed)
