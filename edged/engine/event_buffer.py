"""The events that an engine has emitted and its caller has not yet taken."""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import Any

from edged.engine.events import (
    AlertRaised,
    Event,
    LocalEvent,
    LogEvent,
    LogLevel,
    Publication,
    Publications,
)

MIN_LOG_INTERVAL_SECONDS = 60.0
MAX_LOG_EVENT_COUNT = 200


class EventBuffer:
    def __init__(self, base_topic: str) -> None:
        self.base_topic = base_topic
        # Called with each event of `publish_alert`, `publish` and `emit`.
        self.observer: Callable[[Event], None] | None = None
        self._alerts: Publications = []
        self._queued: Publications = []
        # By topic, because after a catch-up only the last message on each is of use.
        self._coalesced: dict[str, Publication[Any]] = {}
        self._local_events: list[LocalEvent] = []
        self._log_events: deque[LogEvent] = deque(maxlen=MAX_LOG_EVENT_COUNT)
        self._next_log_times: dict[tuple[str, str], float] = {}

    def publish_alert(self, publication: AlertRaised) -> None:
        """Alerts go ahead of everything else."""
        self._alerts.append(publication)
        if self.observer:
            self.observer(publication)

    def publish(self, publication: Publication[Any]) -> None:
        self._queued.append(publication)
        if self.observer:
            self.observer(publication)

    def publish_latest(self, publication: Publication[Any]) -> None:
        """Replace any buffered message on the same topic. These follow those of `publish`."""
        self._coalesced[publication.topic] = publication

    def emit(self, event: LocalEvent) -> None:
        self._local_events.append(event)
        if self.observer:
            self.observer(event)

    def log(self, level: LogLevel, event: str, **fields: Any) -> None:
        self._log_events.append(LogEvent(level, event, fields))

    def log_throttled(
        self, now: float, level: LogLevel, event: str, name: str, **fields: Any
    ) -> None:
        """Log at most once a minute for each `event` and `name`."""
        if now >= self._next_log_times.get((event, name), -inf):
            self._next_log_times[event, name] = now + MIN_LOG_INTERVAL_SECONDS
            self.log(level, event, name=name, **fields)

    def take_publications(self) -> Publications:
        publications, self._alerts = self._alerts, []
        if self._queued:
            publications += self._queued
            self._queued.clear()
        if self._coalesced:
            publications += self._coalesced.values()
            self._coalesced.clear()
        return publications

    def take_local_events(self) -> list[LocalEvent]:
        events, self._local_events = self._local_events, []
        if self._log_events:
            events += self._log_events
            self._log_events.clear()
        return events
