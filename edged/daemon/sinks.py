"""The consumers of the homes' events."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple, Protocol

import structlog
from pydantic_core import to_json

from edged.engine.events import (
    AdvisoryRaised,
    AlertRaised,
    Event,
    FiltersChanged,
    LabelAdded,
    LogEvent,
    Publication,
)
from edged.mqtt.outbox import Outbox
from edged.scheduling import Timer, TokenBucket
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import HistoryKind, HistoryRow, LabelRow

LOG_DELAY_SECONDS = 0.01  # so that logging does not compete with an alert's delivery
LOGGED_ALERT_FIELDS = ("home", "alert", "reason", "summary", "id")
DURABLE_EVENT_CLASSES = AlertRaised, AdvisoryRaised

log = structlog.get_logger()


class InputApplied(NamedTuple):
    """A message or command that changed a home. It precedes the events that it caused."""

    topic: str
    payload: bytes
    retained: bool


HomeEvent = Event | InputApplied


class EventSink(Protocol):
    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        """Called on the loop, so it must not block. A sink ignores classes it does not use."""


class MqttSink:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if isinstance(event, DURABLE_EVENT_CLASSES):
            is_alert = isinstance(event, AlertRaised)
            self._outbox.publish_alert(event.topic, to_json(event.payload), flush=is_alert)
        elif isinstance(event, Publication):
            if event.retain:
                self._outbox.publish_state(event.topic, event.payload)
            else:
                self._outbox.publish(event.topic, to_json(event.payload))


class FilterChangeSink:
    """Calls `on_change` after the present message, if a home's topic filters have changed."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._timer = Timer(on_change)

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if isinstance(event, FiltersChanged):
            self._timer.schedule_at(0)


class HistorySink:
    def __init__(self, commits: CommitScheduler) -> None:
        self._commits = commits

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if isinstance(event, InputApplied):
            # A wide filter can match a discovery message, which can hold a panel's disarm code.
            if not event.topic.endswith("/config"):
                kind = HistoryKind.RETAINED if event.retained else HistoryKind.RECEIVED
                text = event.payload.decode(errors="replace")
                self._commits.append_history(HistoryRow(home, unix_time, kind, event.topic, text))
        elif isinstance(event, DURABLE_EVENT_CLASSES):
            text = to_json(event.payload).decode()
            row = HistoryRow(home, unix_time, HistoryKind.ALERT, event.topic, text)
            self._commits.append_history(row)
        elif isinstance(event, LabelAdded):
            self._commits.batch.labels.append(LabelRow(home, *event.label))
            self._commits.request_commit()


class LogSink:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._buffer: list[LogEvent] = []
        self._timer = Timer(self.flush)
        self._alert_limiter = TokenBucket(capacity=100, refill_seconds=1)
        self._event_limiter = TokenBucket(capacity=500, refill_seconds=0.2)

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if isinstance(event, AlertRaised) and self._alert_limiter.try_acquire(self._loop.time()):
            payload = dict(event.payload)
            fields = {key: payload[key] for key in LOGGED_ALERT_FIELDS}
            self._buffer.append(LogEvent("warning", "alert", fields))
        elif isinstance(event, LogEvent) and self._event_limiter.try_acquire(self._loop.time()):
            self._buffer.append(event._replace(fields={"home": home} | event.fields))
        else:
            return
        if not self._timer.is_scheduled:
            self._timer.schedule_after(LOG_DELAY_SECONDS)

    def flush(self) -> None:
        for level, name, fields in self._buffer:
            getattr(log, level)(name, **fields)
        self._buffer.clear()
