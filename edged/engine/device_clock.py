"""Orders one device's messages by their own times, which are compared only with each other."""

from datetime import UTC, datetime
from math import isfinite
from typing import Any

from edged.engine.decoder import DecodeError, Payload, get_query
from edged.engine.records import DeviceClockRecord

MAX_REMEMBERED_MESSAGE_COUNT = 16
# A larger Unix time is in milliseconds.
MAX_UNIX_SECONDS = 1e11


class DeviceClock:
    __slots__ = ("_query", "_recent", "newest", "offset")

    def __init__(self, time_field: str) -> None:
        self.newest: float | None = None
        # The engine's time minus the device's, at the latest live message.
        self.offset: float | None = None
        self._query = get_query(time_field)
        self._recent: list[tuple[float, str]] = []

    def decode_time(self, payload: Payload) -> float | None:
        """Return the payload's own time in seconds, or None if it has no readable one."""
        try:
            if (key := self._query.key) and payload.fields:
                value: Any = payload.fields.get(key)
            else:
                value = self._query.search(payload, as_json=True)
            if type(value) is str and not value.isdigit():
                time = datetime.fromisoformat(value)
                # Reading a local time as UTC keeps its differences, and keeps the engine pure.
                return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
            if type(value) in (str, int, float) and isfinite(number := float(value)):
                return number / 1000 if number > MAX_UNIX_SECONDS else number
        except (DecodeError, ValueError, OverflowError):
            pass
        return None

    def is_old(self, time: float, value: str, retained: bool) -> bool:
        """A message as new as the newest is never old: a second can hold several changes."""
        if self.newest is None or time >= self.newest:
            return False
        return retained or (time, value) in self._recent

    def add_message(self, time: float, value: str) -> None:
        """An earlier `time` that is not old means that the device's clock was reset."""
        self.newest = time
        recent, message = self._recent, (time, value)
        if not recent or recent[-1] != message:
            recent.append(message)
            if len(recent) > MAX_REMEMBERED_MESSAGE_COUNT:
                del recent[0]

    def to_record(self) -> DeviceClockRecord:
        return {"newest": self.newest, "offset": self.offset, "recent": list(self._recent)}

    def restore(self, record: DeviceClockRecord) -> None:
        self.newest, self.offset = record["newest"], record["offset"]
        self._recent.extend((time, value) for time, value in record["recent"])
