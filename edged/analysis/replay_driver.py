"""Drives an engine through recorded time, as the daemon drives it through real time."""

from collections.abc import Iterable, Iterator
from math import inf, nextafter
from typing import Any, NamedTuple

from edged.engine.engine import Engine
from edged.engine.events import Publication
from edged.engine.history_markers import MARKER_TOPIC_LEVEL, MAX_BACKLOG_SECONDS, parse_marker
from edged.engine.intake import RETAINED_BURST_SECONDS
from edged.engine.messages import Message


class TimedEvent(NamedTuple):
    time: float
    event: Publication[Any]


class ReplayDriver:
    def __init__(self, engine: Engine, start: float) -> None:
        self.engine = engine
        engine.is_replay = True
        self.now = start
        self._retained_at = -inf
        self._marker_topic = engine.command_topic.removesuffix("command") + MARKER_TOPIC_LEVEL
        self._backlog_timeout = inf

    def feed(self, message: Message) -> list[TimedEvent]:
        """Return what is published up to and because of `message`."""
        return [*self.advance_before(message), *self.receive(message)]

    def advance_to(self, time: float) -> list[TimedEvent]:
        return list(self.iterate_until(time))

    def iterate_until(self, time: float) -> Iterator[TimedEvent]:
        """Wake the engine whenever it asks. If the caller stops early, `now` says where."""
        engine = self.engine
        while (wake_at := engine.wake_at) <= time:
            now = self.now = max(self.now, wake_at)
            for event in engine.advance(now):
                yield TimedEvent(now, event)
        self.now = max(self.now, time)

    def advance_before(self, message: Message) -> Iterable[TimedEvent]:
        time = message.time
        if self.engine.wake_at >= time:
            return ()
        # One subscription's retained messages are evaluated together, whatever their order.
        if message.retained and time <= self._retained_at + RETAINED_BURST_SECONDS:
            return ()
        return self.iterate_until(nextafter(time, -inf))

    def receive(self, message: Message) -> list[TimedEvent]:
        time, topic, payload, retained = message
        if time > self.now:
            self.now = time
        if retained:
            self._retained_at = self.now
        if topic == self._marker_topic or self.now > self._backlog_timeout:
            events = self._apply_marker(payload if topic == self._marker_topic else b"")
            events += self.engine.receive(topic, payload, self.now, retained)
        else:
            events = self.engine.receive(topic, payload, self.now, retained)
        return [TimedEvent(self.now, event) for event in events] if events else []

    def _apply_marker(self, payload: bytes) -> list[Publication[Any]]:
        engine, marker, events = self.engine, parse_marker(payload), []
        if engine.paused and ("backlog_end" in marker or self.now > self._backlog_timeout):
            events, self._backlog_timeout = engine.resume(self.now), inf
        if "backlog_start" in marker:
            engine.pause(self.now, self.now - max(0.0, marker["backlog_start"]))
            self._backlog_timeout = self.now + MAX_BACKLOG_SECONDS
        return events
