"""The state that sensors and contexts share: the latest reading, and whether it is current."""

from collections import deque
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from edged.config.schema import Availability, Rise, Source
from edged.config.values import OFF, ON, format_duration
from edged.engine.decoder import (
    DecodeError,
    Decoder,
    NonValue,
    Payload,
    decode_availability,
    decode_number,
)
from edged.engine.device_clock import DeviceClock
from edged.engine.payloads import Status
from edged.engine.readings import PERSISTENT_CHANGE, TRANSIENT_CHANGE, Change, Reading
from edged.engine.records import ChannelRecord

MAX_NULL_SECONDS = 600.0
MAX_CACHED_PAYLOAD_BYTES = 64
MAX_CACHED_PAYLOAD_COUNT = 4
# A payload's time may fall this far outside an outage and still be believed.
MAX_CLOCK_ERROR_SECONDS = 5.0
MAX_RISE_SAMPLE_COUNT = 100
MAX_REPORTED_PAYLOAD_LENGTH = 200


class Outage(NamedTuple):
    """The time in which the messages of a backlog were sent, up to the present."""

    start: float
    wall_offset: float


class DecodeFailure(NamedTuple):
    time: float
    reason: str
    payload: str


class RiseDetector:
    """Detects a number that exceeds the minimum of a sliding window by more than `rise.by`."""

    __slots__ = ("_backlog_sample", "_rise", "has_moved", "minima")

    def __init__(self, rise: Rise) -> None:
        self._rise = rise
        # Ascending (time, number) pairs, of which the first is the window's minimum.
        self.minima: deque[tuple[float, float]] = deque()
        self._backlog_sample: Sequence[tuple[float, float]] = ()
        self.has_moved = False

    def add_sample(self, number: float, now: float, is_backlog: bool) -> bool:
        """Return whether `number` is a rise."""
        minima, window = self.minima, self._rise.within
        self.has_moved = not minima or minima[-1][1] != number
        # A backlog has no times, so a morning's warming in it would appear to take a second.
        # Only its last number enters the window.
        if is_backlog:
            self._backlog_sample = [(now, number)]
        else:
            for time, sample in (*self._backlog_sample, (now, number)):
                while minima and minima[-1][1] >= sample:
                    minima.pop()
                if not minima or time - minima[-1][0] >= window / MAX_RISE_SAMPLE_COUNT:
                    minima.append((time, sample))
            self._backlog_sample = ()
        while minima and minima[0][0] < now - window:
            minima.popleft()
        return bool(minima) and round(number - minima[0][1], 9) > self._rise.by


class InputChannel:
    """A channel mutates only itself. Its owner propagates each `Change` that it returns."""

    # A sensor has too many attributes for CPython's compact instance dictionaries.
    __slots__ = (
        *("key", "name", "source", "value", "since", "last_seen", "has_reported", "offline_topics"),
        *("message_count", "unreadable_count", "error", "last_failure"),
        *("_decoder", "_decoded", "_last_decoded", "_device_clock", "_rise", "_stale_after"),
        *("_last_seen_saved", "_clears_at", "_null_since", "_is_unavailable", "_is_stale"),
    )

    def __init__(self, key: str, name: str, source: Source, now: float) -> None:
        self.key = key
        self.name = name
        self.source = source
        self.value: str | None = None
        self.since = now
        self.message_count = self.unreadable_count = 0
        self.error: str | None = None
        self.last_failure: DecodeFailure | None = None
        self.has_reported = False
        self._decoder = Decoder(source)
        # Most senders alternate between a few short payloads, which are decoded only once.
        self._decoded: dict[str, tuple[str, str]] = {}
        self._last_decoded: tuple[str, str] | None = None  # the latest value, and its text
        self._device_clock = DeviceClock(source.time_field) if source.time_field else None
        self._stale_after = source.stale_after or inf
        self.last_seen = self._last_seen_saved = now
        self._clears_at = self._null_since = inf
        self.offline_topics: tuple[str, ...] = ()
        self._is_unavailable = self._is_stale = False
        self._rise = RiseDetector(source.rise) if source.rise else None

    @property
    def is_online(self) -> bool:
        return not (self._is_stale or self._is_unavailable or self.offline_topics)

    def decode(
        self, payload: Payload, now: float, retained: bool, outage: Outage | None
    ) -> Reading | None:
        """Return the reading in `payload`, or None if it is an old message."""
        self.message_count += 1
        if retained and self.source.clears_after:
            return None
        value, text = self._decode_value(payload, now)
        event_time, latest_time, is_newer = outage.start if outage else now, now, False
        clock = self._device_clock
        if clock and isinstance(value, str) and (time := clock.decode_time(payload)) is not None:
            is_newer = clock.newest is not None and time > clock.newest
            if not is_newer and clock.is_old(time, value, retained):
                return None
            if clock.newest is None:
                self._last_seen_saved = -inf  # the first time must survive a restart
            elif time == clock.newest and value == self.value and self._is_stale:
                return None  # a bridge has replayed its cache, which shows no liveness
            if outage:
                estimate = time + (-outage.wall_offset if clock.offset is None else clock.offset)
                error = max(outage.start - estimate, estimate - now)
                if error <= MAX_CLOCK_ERROR_SECONDS and time != clock.newest:
                    event_time = latest_time = min(max(estimate, outage.start), now)
            elif not retained and time != clock.newest:
                clock.offset = now - time
            clock.add_message(time, value)
        if self._rise and isinstance(value, str):
            is_rise = self._rise.add_sample(decode_number(text), now, outage is not None)
            value = ON if is_rise else value
        return Reading(value, event_time, latest_time, retained, outage is not None, text, is_newer)

    def _decode_value(self, payload: Payload, now: float) -> tuple[str | NonValue, str]:
        is_short = payload.size <= MAX_CACHED_PAYLOAD_BYTES
        if is_short and (decoded := self._decoded.get(payload.exact)):
            return decoded
        try:
            text = self._decoder.extract(payload)
            if isinstance(text, str):
                if not (decoded := self._last_decoded) or text != decoded[1]:
                    decoded = self._last_decoded = self._decoder.classify(text), text
                if is_short and len(self._decoded) < MAX_CACHED_PAYLOAD_COUNT:
                    self._decoded[payload.exact] = decoded
                return decoded
        except DecodeError as error:
            self._record_failure(str(error), payload, now)
            return NonValue.UNREADABLE, str(error)
        if text is NonValue.MISSING and self.value is None:
            # Normal for a partial update, but also the symptom of a wrong `field`.
            self._record_failure(f"no {self.source.field} in the message", payload, now)
        return text, ""

    def apply_reading(self, reading: Reading, now: float) -> Change | None:
        """`now` is the processing time."""
        value, seen_at = reading.value, reading.latest_time
        if not isinstance(value, str):
            return self._apply_non_value(reading)
        if seen_at > self.last_seen:
            self.last_seen = seen_at
        self.has_reported = True
        had_error = self.error is not None or self._null_since != inf
        self.error, self._null_since = None, inf
        if value != self.value:
            change = self._set_value(value, reading, now)
        elif self._is_stale or self._is_unavailable or self._is_renewal(seen_at):
            change = PERSISTENT_CHANGE
        else:
            return TRANSIENT_CHANGE if had_error else None
        self._last_seen_saved = seen_at
        self._is_stale = self._is_unavailable = False
        clears_after = self.source.clears_after
        self._clears_at = seen_at + clears_after if clears_after and value != OFF else inf
        return change

    def apply_availability(self, spec: Availability, payload: Payload, now: float) -> Change | None:
        try:
            is_online = decode_availability(spec, payload)
        except DecodeError as error:
            self._record_failure(str(error), payload, now)
            return self._set_error(str(error))
        if is_online is None or is_online == (spec.topic not in self.offline_topics):
            return None
        others = tuple(topic for topic in self.offline_topics if topic != spec.topic)
        self.offline_topics = others if is_online else (*others, spec.topic)
        return PERSISTENT_CHANGE

    def set_hypothetical_value(self, value: str | None, now: float) -> Change:
        """Set a reading that neither clears by itself nor goes stale."""
        self._stale_after = inf
        if value is None or value == self.value:
            return PERSISTENT_CHANGE
        return self._set_value(value, Reading(value, now, now), now)

    def is_overdue(self, now: float) -> bool:
        """Whether more than half of `stale_after` has passed with no message."""
        return now - self.last_seen > self._stale_after / 2

    def could_raise_alarm(self, reading: Reading) -> bool:
        return False

    def get_deadline(self, now: float) -> float:
        """Return when `advance` must next be called."""
        stale_at = inf if self._is_stale else self.last_seen + self._stale_after
        null_at = inf if self.error else self._null_since + MAX_NULL_SECONDS
        return min(stale_at, null_at, self._clears_at)

    def advance(self, now: float) -> Change:
        change = TRANSIENT_CHANGE
        if not self._is_stale and now >= self.last_seen + self._stale_after:
            self._is_stale, change = True, PERSISTENT_CHANGE
        if now >= self._clears_at:
            self._clears_at = inf
            change = self._set_value(OFF, Reading(OFF, now, now), now)
        if not self.error and now >= self._null_since + MAX_NULL_SECONDS:
            self.error = f"its value has been null for {format_duration(MAX_NULL_SECONDS)}"
        return change

    def get_condition(self) -> tuple[Status, str]:
        if self.offline_topics:
            return "offline", f"{self.offline_topics[0]} reports it offline"
        if self._is_unavailable:
            return "offline", "it reported itself unavailable"
        if self.error:
            return "unreadable", self.error
        if self._is_stale:
            return "stale", f"no message for {format_duration(self._stale_after)}"
        if self.value is None:
            return "unknown", "no reading yet"
        return "ok", ""

    def _set_value(self, value: str, reading: Reading, now: float) -> Change:
        change = Change(is_new_value=True, previous_value=self.value)
        self.value, self.since = value, now
        return change

    def _is_renewal(self, time: float) -> bool:
        """Whether a repeated value matters to `clears_after`, `rise` or `stale_after`."""
        if (self.value != OFF and self.source.clears_after) or (
            self._rise and self._rise.has_moved
        ):
            return True
        return time - self._last_seen_saved > self._stale_after / 4

    def _apply_non_value(self, reading: Reading) -> Change | None:
        if reading.value is NonValue.UNREADABLE:
            return self._set_error(reading.text)
        if reading.value is NonValue.UNAVAILABLE and not self._is_unavailable:
            self._is_unavailable = True
            return PERSISTENT_CHANGE
        if reading.value is NonValue.NULL and self._null_since == inf:
            self._null_since = reading.latest_time
            return TRANSIENT_CHANGE
        return None

    def _set_error(self, reason: str) -> Change:
        self.unreadable_count += 1
        self.error = reason
        return Change(is_persistent=False, error=reason)

    def _record_failure(self, reason: str, payload: Payload, now: float) -> None:
        self.last_failure = DecodeFailure(now, reason, payload.text[:MAX_REPORTED_PAYLOAD_LENGTH])

    def _to_channel_record(self) -> ChannelRecord:
        return {
            "value": self.value,
            "since": self.since,
            "clears_at": None if self._clears_at == inf else self._clears_at,
            "offline": list(self.offline_topics),
            "unavailable": self._is_unavailable,
            "stale": self._is_stale,
            "lows": [list(sample) for sample in self._rise.minima] if self._rise else [],
            "last_seen": self.last_seen,
            "reported": self.has_reported,
            "device_clock": self._device_clock.to_record() if self._device_clock else None,
        }

    def _restore_channel(self, record: ChannelRecord) -> None:
        """The home may have changed since `record` was saved."""
        source = self.source
        self.value, self.since = record["value"], record["since"]
        self.has_reported = record.get("reported", self.value is not None)
        if self._device_clock and (device_clock := record.get("device_clock")):
            self._device_clock.restore(device_clock)
        if source.clears_after and self.value not in (None, OFF):
            self._clears_at = record["clears_at"] or self.last_seen + source.clears_after
        topics = {spec.topic for spec in source.availability}
        self.offline_topics = tuple(topic for topic in record["offline"] if topic in topics)
        self._is_unavailable = record["unavailable"]
        self._is_stale = record["stale"] and source.stale_after is not None
        if self._rise:
            self._rise.minima.extend((time, number) for time, number in record["lows"])
        self.last_seen = self._last_seen_saved = record.get("last_seen", self.last_seen)

    def discount_downtime(self, seconds: float, now: float) -> None:
        """Time in which edged was not running does not count toward `stale_after`."""
        self.last_seen = min(now, self.last_seen + seconds)
