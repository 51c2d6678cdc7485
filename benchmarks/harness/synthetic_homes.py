"""Seeded homes, and the messages that their sensors send. All parameters are synthetic."""

import json
import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

Data = dict[str, Any]
Report = tuple[str, bytes]  # topic and payload

HINT_CHANGES_PER_ALARM = 0.25
MINUTE, HOUR, DAY = 60, 3600, 86400
FIRST_DAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
PANEL, STOVE = "alarmo/state", "shellies/stove/relay/0/power"


def save_home(data: Data, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{data['home']}.yaml"
    path.write_text(yaml.dump(data, Dumper=_Dumper, default_flow_style=None, sort_keys=False))
    return path


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def build_device_payload(field: str, value: bool | float, rng: random.Random) -> bytes:
    """Return a Zigbee2MQTT-style payload, with random values in the fields other than `field`."""
    return (
        f'{{"battery":{rng.randrange(60, 100)},"battery_low":false,'
        f'"linkquality":{rng.randrange(255)},"{field}":{str(value).lower()},'
        f'"voltage":{rng.randrange(2800, 3100)}}}'
    ).encode()


# Homes in which every alarm must alert, so that each one can be timed and any loss detected.


@dataclass(frozen=True, eq=False)
class Sensor:
    name: str
    topic: str
    detects: float
    false_alarm: float


@dataclass(frozen=True, eq=False)
class Room:
    """Either detector alone raises the room's alert. The hints only move its probability."""

    home: str
    name: str
    detectors: tuple[Sensor, ...]
    hints: tuple[Sensor, ...]

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return self.detectors + self.hints


class Alarm(NamedTuple):
    room: Room
    detector: Sensor
    sounding: frozenset[Sensor]  # in that room, the detector included


def build_rooms(home: str, sensor_count: int, seed: int = 0) -> list[Room]:
    rng, rooms = random.Random(seed), []

    def build_sensor(name: str, detects: float, false_alarm: float) -> Sensor:
        return Sensor(
            name,
            f"sensors/{home}/{name}",
            round(detects * rng.uniform(0.9, 1.1), 4),
            round(false_alarm * rng.uniform(0.8, 1.2), 7),
        )

    for offset in range(0, sensor_count, 4):
        room = f"room{offset // 4}"
        room_sensors = (
            build_sensor(f"{room}_smoke", 0.8, 1e-4),
            build_sensor(f"{room}_ceiling", 0.7, 1e-4),
            build_sensor(f"{room}_dust", 0.4, 0.1),
            build_sensor(f"{room}_warmth", 0.3, 0.1),
        )[: sensor_count - offset]
        rooms.append(Room(home, room, room_sensors[:2], room_sensors[2:]))
    return rooms


def build_home(rooms: Sequence[Room]) -> Data:
    """With no `hold`, a clear closes the incident and the next alarm opens a new one."""
    causes, sensors, alerts = {}, {}, {}
    for room in rooms:
        fire, cooking = f"{room.name}_fire", f"{room.name}_cooking"
        causes[fire] = {"prior": 0.00001}
        causes[cooking] = {"prior": 0.001, "lasts": "90s"}
        alerts[room.name] = {"event": fire, "threshold": 0.003, "backstop": "60s"}
        for sensor in room.sensors:
            sensors[sensor.name] = ({"kind": "smoke"} if sensor in room.detectors else {}) | {
                "topic": sensor.topic,
                "field": "alarm",
                "hold": "0s",
                "detects": {fire: sensor.detects, cooking: 0.3},
                "false_alarm": {"prior": sensor.false_alarm},
            }
    return {"home": rooms[0].home, "causes": causes, "sensors": sensors, "alerts": alerts}


def build_preset_home(rooms: Sequence[Room]) -> Data:
    """The same devices as Zigbee2MQTT's in a disarmed preset home, with all their supervision.

    The hints are a motion sensor and a contact. With no `hold` and a low threshold, each alarm
    opens an incident of the one `fire` alert, and its clear closes it.
    """
    home, sensors = rooms[0].home, {}
    for room in rooms:
        kinds = ("smoke", "smoke", "motion", "contact")
        for sensor, kind in zip(room.sensors, kinds, strict=False):
            source = {"topic": sensor.topic, "bridge": f"sensors/{home}", "field": "alarm"}
            sensors[sensor.name] = {"kind": kind, "room": room.name, **source}
            if sensor in room.detectors:
                sensors[sensor.name]["hold"] = "0s"
    alerts = {"fire": {"threshold": 0.00001}}
    return {"home": home, "preset": "residential", "sensors": sensors, "alerts": alerts}


class MessageGenerator:
    """A seeded sequence of sensor reports for `rooms`. `generate_all_clear` restarts it."""

    def __init__(self, rooms: Sequence[Room]) -> None:
        self.rooms = rooms
        self.max_overlap = min(len(rooms) // 2, 25)  # of the alarms in a stream
        self._rng = random.Random(0)
        self._sensors = [sensor for room in rooms for sensor in room.sensors]
        self._sounding: set[Sensor] = set()
        self._idle_rooms = list(rooms)

    def build_sensor_report(self, sensor: Sensor) -> Report:
        return sensor.topic, build_device_payload("alarm", sensor in self._sounding, self._rng)

    def generate_unchanged_report(self) -> Report:
        return self.build_sensor_report(self._rng.choice(self._sensors))

    def generate_all_clear(self) -> list[Report]:
        self._rng.seed(0)
        self._sounding.clear()
        self._idle_rooms = list(self.rooms)
        return [self.build_sensor_report(sensor) for sensor in self._sensors]

    def generate_alarm(self) -> tuple[Alarm, list[Report]]:
        """Start an alarm in an idle room. Its report is last; a hint's change may precede it."""
        rng, reports = self._rng, []
        room = self._idle_rooms.pop(rng.randrange(len(self._idle_rooms)))
        if room.hints and rng.random() < HINT_CHANGES_PER_ALARM:
            self._sounding ^= {hint := rng.choice(room.hints)}
            reports.append(self.build_sensor_report(hint))
        self._sounding.add(detector := rng.choice(room.detectors))
        alarm = Alarm(room, detector, frozenset(self._sounding.intersection(room.sensors)))
        return alarm, [*reports, self.build_sensor_report(detector)]

    def generate_clear(self, alarm: Alarm) -> Report:
        self._sounding.remove(alarm.detector)
        self._idle_rooms.append(alarm.room)
        return self.build_sensor_report(alarm.detector)

    def generate_stream(
        self, alarm_count: int, reports_per_alarm: int = 0
    ) -> Iterator[tuple[Alarm | None, Report]]:
        """Yield (alarm or None, report) pairs. Alarms overlap, and all are cleared by the end."""
        sounding = deque[Alarm]()
        for _ in range(alarm_count):
            alarm, (*hints, report) = self.generate_alarm()
            yield from ((None, hint) for hint in hints)
            yield alarm, report
            sounding.append(alarm)
            yield from ((None, self.generate_unchanged_report()) for _ in range(reports_per_alarm))
            if len(sounding) > self.max_overlap:
                yield None, self.generate_clear(sounding.popleft())
        yield from ((None, self.generate_clear(alarm)) for alarm in sounding)


# Realistic houses, in which neighbouring rooms share causes, and their simulated histories.


def build_house(rooms: int) -> Data:
    """Five sensors a room. Smoke spreads next door, and cooking and people reach every room."""
    room_indices, armed = range(rooms), {"panel": ["armed_away", "pending", "triggered"]}
    causes = {
        "cooking": {
            "every": "2y",
            "lasts": "90s",
            "when": [{"if": {"stove": "on"}, "every": "20h"}],
        },
        "mopping": {"every": "60d", "lasts": "2min"},
        "intruder": {"every": "40y"},
        "resident": {"prior": 0.9, "when": [{"if": armed, "every": "5y"}]},
        "cat": {"every": "2h"},
    }
    sensors = {}
    for room in room_indices:
        causes[f"fire{room}"] = {"every": f"{300 * rooms}y"}
        causes[f"leak{room}"] = {"every": f"{50 * rooms}y"}
        sensors |= _build_room_sensors(
            room, neighbours=[n for n in (room - 1, room + 1) if n in room_indices]
        )
    return {
        "home": "house",
        "timezone": "UTC",
        "context": {"stove": {"topic": STOVE, "above": 100}, "panel": {"topic": PANEL}},
        "causes": causes,
        "sensors": sensors,
        "alerts": {
            "fire": {
                "event": [f"fire{n}" for n in room_indices],
                "threshold": 0.05,
                "backstop": "60s",
            },
            "leak": {"event": [f"leak{n}" for n in room_indices], "threshold": 0.2},
            "intruder": {"threshold": 0.05, "confirm": "30s"},
        },
    }


def _build_room_sensors(room: int, neighbours: Sequence[int]) -> Data:
    smoke = {f"fire{room}": 0.85, "cooking": round(0.9 / (1 + room), 4)}
    smoke |= {f"fire{neighbour}": 0.4 for neighbour in neighbours}
    kinds = {
        "smoke": ("smoke", smoke, {}),
        "heat": ("temperature", {f"fire{room}": 0.5}, {"above": 57, "responds_within": "5min"}),
        "water": ("water_leak", {f"leak{room}": 0.9, "mopping": 0.2}, {}),
        "motion": ("occupancy", {"intruder": 0.3, "resident": 0.3, "cat": 0.1}, {}),
        "contact": ("open", {"intruder": 0.1, "resident": 0.05}, {}),
    }
    return {
        f"{kind}{room}": {
            "kind": kind,
            "topic": f"zigbee2mqtt/{kind}{room}",
            "field": field,
            **extra,
            "availability": ["zigbee2mqtt/bridge/state", f"zigbee2mqtt/{kind}{room}/availability"],
            "detects": detects,
            "false_alarm": {"every": "2y"}
            | ({"lasts": "20s"} if kind in ("smoke", "water") else {}),
        }
        for kind, (field, detects, extra) in kinds.items()
    }


def build_many_cause_home(causes: int) -> Data:
    """One sensor that any of the causes can set off, and an alert on the first."""
    rng, names = random.Random(0), [f"cause{index}" for index in range(causes)]
    detects = {name: round(rng.uniform(0.1, 0.9), 3) for name in names}
    return {
        "home": "many_causes",
        "causes": {name: {"every": f"{rng.randrange(5, 50)}d", "lasts": "5min"} for name in names},
        "sensors": {"sensor": {"topic": "sensor", "field": "alarm", "detects": detects}},
        "alerts": {names[0]: {"threshold": 0.1 / causes}},
    }


def build_report(sensor: Data, alarm: bool, rng: random.Random) -> Report:
    value = round(rng.gauss(80 if alarm else 20, 1), 1) if "above" in sensor else alarm
    return sensor["topic"], build_device_payload(sensor["field"], value, rng)


class Event(NamedTuple):
    time: float
    topic: str
    payload: bytes
    is_change: bool


def generate_meal_intervals(day: int) -> list[tuple[float, float]]:
    """Return the intervals of `day` in which the stove is on, in Unix time."""
    rng, midnight = random.Random(f"meals {day}"), FIRST_DAY + day * DAY
    starts = [midnight + (hour + rng.random() / 2) * HOUR for hour in (7, 18.5)]
    return [(start, start + rng.uniform(10, 40) * MINUTE) for start in starts]


def simulate_events(home: Data, days: int, seed: int = 0) -> Iterator[Event]:
    """Simulate a home from `build_house`.

    Thermometers report every 5 minutes, the stove's meter every 30 s, and other sensors hourly
    and on a change. The house is empty from 9:00 to 17:00, and one meal in four produces smoke.
    """
    rng = random.Random(seed)
    for day in range(days):
        midnight, cooking = FIRST_DAY + day * DAY, generate_meal_intervals(day)
        events = [
            Event(midnight + 9 * HOUR, PANEL, b"armed_away", True),
            Event(midnight + 17 * HOUR, PANEL, b"disarmed", True),
        ]
        for time, on, is_change in _generate_reports(midnight, cooking, 30, rng):
            events.append(Event(time, STOVE, b"%.1f" % (on * rng.uniform(900, 2000)), is_change))
        for name, sensor in home["sensors"].items():
            if name == "smoke0":
                smoke_times = [start + 300 for start, _ in cooking if rng.random() < 0.25]
                intervals = [(start, start + rng.uniform(10, 100)) for start in smoke_times]
            else:
                intervals = _generate_activity(sensor["kind"], midnight, rng)
            period_seconds = 5 * MINUTE if sensor["kind"] == "heat" else HOUR
            for time, on, is_change in _generate_reports(midnight, intervals, period_seconds, rng):
                events.append(Event(time, *build_report(sensor, on, rng), is_change))
        yield from sorted(events)


def _generate_activity(kind: str, midnight: float, rng: random.Random) -> list[tuple[float, float]]:
    """Return alarm intervals, each in its own five-minute slot so that none overlap."""
    at_home = [*range(7 * 12, 9 * 12 - 1), *range(17 * 12 + 1, 23 * 12)]
    slots = rng.sample(at_home, {"motion": 40, "contact": 4}.get(kind, 0))
    if kind == "motion":
        slots.append(rng.randrange(10 * 12, 16 * 12))  # the cat
    starts = [midnight + slot * 5 * MINUTE + rng.uniform(0, 150) for slot in slots]
    return [(start, start + rng.uniform(30, 140)) for start in starts]


def _generate_reports(
    midnight: float,
    intervals: Sequence[tuple[float, float]],
    period_seconds: int,
    rng: random.Random,
) -> Iterator[tuple[float, bool, bool]]:
    """Yield (time, is_on, is_change). The first report of the history counts as a change."""
    for start, end in intervals:
        yield from ((start, True, True), (end, False, True))
    offset = midnight + rng.uniform(0, period_seconds)
    for second in range(0, DAY, period_seconds):
        time = offset + second
        is_first = midnight == FIRST_DAY and not second
        yield time, any(start <= time < end for start, end in intervals), is_first


def save_history(events: Iterable[Event], path: Path) -> int:
    """Write `events` in the format of `mosquitto_sub -F %j` and return the line count."""
    count = 0
    with path.open("w") as file:
        for time, topic, payload, _ in events:
            timestamp = f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S.%f}Z+0000"
            line = {
                "tst": timestamp,
                "topic": topic,
                "qos": 1,
                "retain": 0,
                "payloadlen": len(payload),
            }
            print(json.dumps(line | {"payload": payload.decode()}), file=file)
            count += 1
    return count


def save_labels(days: int, path: Path) -> None:
    rows = [
        ",".join([*(datetime.fromtimestamp(round(t), UTC).isoformat() for t in meal), "cooking"])
        for day in range(days)
        for meal in generate_meal_intervals(day)
    ]
    path.write_text("\n".join(["start,end,cause", *rows, ""]))
