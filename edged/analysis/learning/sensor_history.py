"""The recorded history that learning fits: each sensor's states, and the raw numbers of some."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from edged.analysis.intervals import FloatArray, Intervals
from edged.analysis.recorder import HistoryRecorder, StateSeries
from edged.config.schema import Home
from edged.config.values import DAY, YEAR
from edged.engine.decoder import DecodeError, Decoder, Payload, decode_number
from edged.engine.messages import Message
from edged.engine.times import format_time
from edged.engine.topics import TopicMap
from edged.errors import InputError

MAX_HISTORY_SECONDS = 5 * YEAR


@dataclass(frozen=True)
class SensorHistory:
    start: float
    end: float
    message_count: int
    recorder: HistoryRecorder
    states: dict[str, StateSeries]  # by sensor, without `hold`
    numbers: dict[
        str, tuple[FloatArray, FloatArray]
    ]  # times and values, for sensors with no threshold

    @property
    def days(self) -> float:
        return (self.end - self.start) / DAY

    def get_alarm_intervals(self, sensor: str) -> Intervals:
        return self.states[sensor].get_alarm_intervals(self.end)


class _NumberCollector:
    """Collects the numbers that the engine cannot read because their sensor has no threshold."""

    def __init__(self, home: Home) -> None:
        self.samples: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._routes: TopicMap[tuple[str, Decoder]] = TopicMap()
        for name, sensor in home.sensors.items():
            if not (sensor.states or sensor.is_numeric or sensor.alarm_when or sensor.clear_when):
                route = name, Decoder(sensor)
                for pattern in sensor.topic:
                    self._routes.add(pattern, route)

    def feed(self, message: Message, unreadable_sensors: set[str]) -> None:
        payload = None
        for name, decoder in self._routes.match(message.topic):
            if name in unreadable_sensors:
                payload = payload or Payload(message.payload)
                with suppress(DecodeError):
                    if isinstance(text := decoder.extract(payload), str):
                        self.samples[name].extend((message.time, decode_number(text)))


def record_history(home: Home, messages: Iterable[Message]) -> SensorHistory:
    stream = iter(messages)
    if (first := next(stream, None)) is None:
        raise InputError("the history is empty")
    recorder = HistoryRecorder(home, first.time, inference=False)
    collector, unreadable = _NumberCollector(home), recorder.unreadable_sensors
    filters: TopicMap[str] = TopicMap()
    for pattern in recorder.filters:
        filters.add(pattern, pattern)
    count, has_match, latest_end = 0, False, first.time + MAX_HISTORY_SECONDS
    for message in chain([first], stream):
        if message.time > latest_end:
            raise InputError(
                f"the history runs from {format_time(first.time)} to at least "
                f"{format_time(message.time)}; keep at most its last "
                f"{MAX_HISTORY_SECONDS / YEAR:g} years"
            )
        count += 1
        has_match = has_match or bool(filters.match(message.topic))
        recorder.feed(message)
        if unreadable:
            collector.feed(message, unreadable)
    if not has_match:
        raise InputError(f"none of the history's {count:,} messages is on a topic of {home.name}")
    recorder.advance_to(message.time)
    states = {name: recorder.get_states(name) for name in home.sensors}
    numbers = {
        name: (np.array(samples[::2]), np.array(samples[1::2]))
        for name, samples in collector.samples.items()
        if len(samples) > len(states[name].times)
    }
    return SensorHistory(first.time, message.time, count, recorder, states, numbers)
