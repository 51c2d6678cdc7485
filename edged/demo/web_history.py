"""Simulates the past weeks of the web demo's house through the engine, and stores them."""

import random
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from pydantic_core import to_json

from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.schema import Home
from edged.config.values import DAY, HOUR
from edged.demo.web_scenes import (
    ARM_AWAY,
    COMMAND,
    DISARM,
    SCRIPTS,
    Step,
    build_message,
    list_idle_steps,
)
from edged.engine.engine import Engine
from edged.engine.events import (
    AdvisoryRaised,
    AlertRaised,
    IncidentAcknowledged,
    LabelAdded,
)
from edged.engine.messages import Message
from edged.engine.response_events import NotificationRequested
from edged.storage.database import DatabaseWriter
from edged.storage.records import (
    HistoryKind,
    HistoryRow,
    LabelRow,
    ResponseRecord,
    WriteBatch,
    build_response_row,
)

CYCLE_DAYS = 28
MAX_STORE_BYTES = 256_000_000
_WINDOW_BLOWN_OPEN: list[Step] = [(0, "lounge_window", True), (900, "lounge_window", False)]
_STEAM: list[Step] = [(0, "landing_smoke", True), (75, "landing_smoke", False)]
_MOPPING: list[Step] = [(0, "sink", True), (30, "sink", False)]
_DEAD_SENSOR: list[Step] = [(0, "washer", "offline"), (3 * HOUR, "washer", "online")]
# Days ago, the hour, the steps, the seconds until Sam acknowledges, the alert and its label.
_EVENTS: list[tuple[int, float, list[Step], float, str, bool | None]] = [
    (1, 7.4, SCRIPTS["toast"].steps, 0, "", None),
    (2, 18.7, SCRIPTS["fire"].steps, 35, "fire", None),
    (4, 11.2, _DEAD_SENSOR, 0, "", None),
    (6, 19.5, _MOPPING, 0, "", None),
    (8, 6.9, _STEAM, 70, "fire", False),
    (11, 14.3, _WINDOW_BLOWN_OPEN, 240, "intruder", False),
    (13, 7.6, SCRIPTS["toast"].steps, 0, "", None),
    (17, 3.2, SCRIPTS["pipe"].steps, 45, "leak", True),
    (22, 7.0, _STEAM, 68, "fire", False),
    (25, 7.5, SCRIPTS["toast"].steps, 0, "", None),
]


def _plan_day(home: Home, days_ago: int, rng: random.Random) -> Iterator[tuple[float, list[Step]]]:
    """Yield each activity's hour and steps."""
    door: list[Step] = [(0, "front_door", True), (4, "front_door", False)]
    for hour in (0.5, 12.1):
        yield hour, list_idle_steps(home)
    yield 8.3, [*door, (20, COMMAND, ARM_AWAY)]
    yield 17.5, [(0, COMMAND, DISARM), (5, *door[0][1:]), door[1]]
    for hour in (
        *(rng.uniform(6.5, 8) for _ in range(4)),
        *(rng.uniform(18, 22) for _ in range(12)),
    ):
        sensor = rng.choice(["hall_motion", "lounge_motion"])
        yield hour, [(0, sensor, True), (60, sensor, False)]
    for event_day, hour, steps, ack_delay, alert, is_real in _EVENTS:
        if event_day == days_ago % CYCLE_DAYS:
            yield hour, steps
            if alert:
                ack = {"action": "ack", "alert": alert, "by": "Sam"}
                yield hour, [(ack_delay, COMMAND, ack)]
            if is_real is not None:
                yield hour + 1, [(0, COMMAND, {"action": "label", "alert": alert, "real": is_real})]


def generate_messages(home: Home, day_count: int, now: float) -> list[Message]:
    midnight = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0).timestamp()
    rng, messages = random.Random(1), []
    for days_ago in range(day_count, 0, -1):
        for hour, steps in _plan_day(home, days_ago, rng):
            time = midnight - days_ago * DAY + hour * HOUR
            for delay, name, value in steps:
                time += delay
                messages.append(Message(time, *build_message(home, name, value)))
    return sorted(messages, key=lambda message: message.time)


def write_history(path: Path, home: Home, messages: Iterable[Message]) -> None:
    """Store `messages` and the engine's responses, as if every notification had been delivered."""
    driver, batch = None, WriteBatch()
    with closing(DatabaseWriter(path, MAX_STORE_BYTES)) as writer:
        for message in messages:
            time, topic, payload, _ = message
            driver = driver or ReplayDriver(Engine(home, time, epoch="past"), time)
            _record_events(batch, driver, driver.advance_before(message))
            text = payload.decode()
            batch.history.append(HistoryRow(home.name, time, HistoryKind.RECEIVED, topic, text))
            _record_events(batch, driver, driver.receive(message))
            if len(batch.history) >= 50:
                writer.commit(batch)
                batch = WriteBatch()
        writer.commit(batch)


def _record_events(batch: WriteBatch, driver: ReplayDriver, events: Iterable[TimedEvent]) -> None:
    name = driver.engine.home.name
    for time, event in events:
        if isinstance(event, AlertRaised | AdvisoryRaised):
            text = to_json(event.payload).decode()
            batch.history.append(HistoryRow(name, time, HistoryKind.ALERT, event.topic, text))
    for local in driver.engine.take_events():
        if isinstance(local, LabelAdded):
            batch.labels.append(LabelRow(name, *local.label))
        elif isinstance(local, NotificationRequested | IncidentAcknowledged):
            batch.history.append(build_response_row(name, _build_response(local, driver.now)))


def _build_response(
    event: NotificationRequested | IncidentAcknowledged, now: float
) -> ResponseRecord:
    record: ResponseRecord = {
        "unix_time": now,
        "type": "acknowledgement",
        "name": "",
        "status": "acknowledged",
        "alert": event.alert,
        "incident": event.incident,
        "detail": "",
    }
    if isinstance(event, IncidentAcknowledged):
        return record | {"name": event.by or ""}
    record |= {"type": "notification", "name": event.recipient, "status": "delivered"}
    return record | {"unix_time": event.unix_time + 1, "detail": event.title}
