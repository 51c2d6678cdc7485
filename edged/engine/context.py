"""Context: a known fact about the home, read from a topic or derived from the time of day."""

from datetime import datetime, tzinfo
from math import inf

from edged.config.schema import Context
from edged.config.values import DAY, OFF, ON
from edged.engine.input_channel import InputChannel
from edged.engine.readings import TRANSIENT_CHANGE, Change, Reading
from edged.engine.records import ChannelRecord

# Daylight-saving transitions fall on a quarter hour.
QUARTER_HOUR = 900


class ContextState(InputChannel):
    is_urgent = True

    def __init__(self, name: str, spec: Context, now: float) -> None:
        super().__init__(f"context/{name}", name, spec, now)
        # A first value that is retained counts as having always held.
        self.has_always_held = False
        self.last_change = Reading("", now, now)  # gives the times of the latest change

    @property
    def current(self) -> str | None:
        return None if self._is_stale else self.value

    def _set_value(self, value: str, reading: Reading, now: float) -> Change:
        self.has_always_held = reading.retained and self.value is None
        self.last_change = reading
        return super()._set_value(value, reading, now)

    def set_hypothetical_value(self, value: str | None, now: float) -> Change:
        self.value, self.has_always_held = value, True
        return super().set_hypothetical_value(value, now)

    def advance(self, now: float) -> Change:
        self.has_always_held, self.last_change = False, Reading("", now, now)
        return super().advance(now)

    def to_record(self) -> ChannelRecord:
        return self._to_channel_record()

    def restore(self, record: ChannelRecord) -> None:
        self._restore_channel(record)


class TimeOfDayContext(ContextState):
    def __init__(
        self, name: str, spec: Context, now: float, zone: tzinfo | None, wall_offset: float
    ) -> None:
        super().__init__(name, spec, now)
        self.wall_offset = wall_offset
        self._spec = spec
        self._zone = zone
        self._is_hypothetical = False

    def set_hypothetical_value(self, value: str | None, now: float) -> Change:
        self._is_hypothetical = True
        return super().set_hypothetical_value(value, now)

    def advance(self, now: float) -> Change:
        if self._is_hypothetical:
            return TRANSIENT_CHANGE
        value = ON if is_between(self._spec, now + self.wall_offset, self._zone) else OFF
        if value == self.value:
            return TRANSIENT_CHANGE
        return self._set_value(value, Reading(value, now, now, retained=True), now)

    def get_deadline(self, now: float) -> float:
        if self._is_hypothetical:
            return inf
        second = _get_second_of_day(now + self.wall_offset, self._zone)
        until_transition = (self._spec.between[self.value == ON] - second) % DAY
        return now + max(min(until_transition, QUARTER_HOUR - second % QUARTER_HOUR), 0.001)


def is_between(spec: Context, unix_time: float, zone: tzinfo | None) -> bool:
    start, end = spec.between
    second = _get_second_of_day(unix_time, zone)
    if spec.days:
        # After midnight, an interval still belongs to the day on which it started.
        weekday = datetime.fromtimestamp(unix_time, zone).weekday() - (second < start)
        if weekday % 7 not in spec.days:
            return False
    return (second - start) % DAY < (end - start) % DAY


def _get_second_of_day(unix_time: float, zone: tzinfo | None) -> float:
    local = datetime.fromtimestamp(unix_time, zone)
    return local.hour * 3600 + local.minute * 60 + local.second + local.microsecond / 1e6
