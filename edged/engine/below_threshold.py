"""Alarms that a plain panel would have reported, and that opened no incident."""

from collections.abc import Container
from math import inf

from edged.config.values import HOUR
from edged.engine.records import BelowThresholdRecord

# Long enough for the usual backstops and entry delays to have run out.
ADVISORY_DELAY_SECONDS = 100.0
MIN_ADVISORY_INTERVAL_SECONDS = HOUR
MAX_SENSOR_COUNT = 40


class BelowThresholdTracker:
    """Collects one alert's alarms for an advisory.

    An alarm is pending while an exit or a disarm can still explain it. It is then queued until
    MIN_ADVISORY_INTERVAL_SECONDS have passed since the previous advisory.
    """

    def __init__(self) -> None:
        self.pending: dict[str, None] = {}
        self._pending_until = inf
        self._queued: dict[str, None] = {}
        self._advised_at = -inf

    @property
    def due_at(self) -> float:
        allowed_at = self._advised_at + MIN_ADVISORY_INTERVAL_SECONDS if self._queued else inf
        return min(self._pending_until, allowed_at)

    def add_alarm(self, sensor: str, now: float) -> bool:
        """Return whether the record changed."""
        if not self.pending:
            self._pending_until = now + ADVISORY_DELAY_SECONDS
        if is_added := sensor not in self.pending and len(self.pending) < MAX_SENSOR_COUNT:
            self.pending[sensor] = None
        return is_added

    def extend_pending(self, until: float) -> None:
        self._pending_until = max(self._pending_until, until)

    def withdraw_pending(self, sensors: Container[str]) -> bool:
        """Withdraw the pending alarms of `sensors`, and return whether there was one."""
        count = len(self.pending)
        self.pending = {name: None for name in self.pending if name not in sensors}
        self._pending_until = self._pending_until if self.pending else inf
        return len(self.pending) != count

    def clear(self) -> bool:
        """Discard every alarm, and return whether there was one."""
        if has_alarms := bool(self.pending or self._queued):
            self.pending, self._queued, self._pending_until = {}, {}, inf
        return has_alarms

    def advance(self, now: float) -> bool:
        """Queue the alarms that are no longer pending, and return whether an advisory is due."""
        if now >= self._pending_until:
            self._queued |= self.pending
            self.pending, self._pending_until = {}, inf
        return now >= self.due_at

    def take_sensors(self, now: float) -> list[str]:
        sensors, self._queued, self._advised_at = list(self._queued), {}, now
        return sensors

    def to_record(self) -> BelowThresholdRecord:
        return {
            "sensors": list(self.pending),
            "due_at": self._pending_until if self.pending else None,
            "last_due_at": None if self._advised_at == -inf else self._advised_at,
            "queued": list(self._queued),
        }

    def restore(self, record: BelowThresholdRecord, known_sensors: frozenset[str]) -> None:
        self.pending = {name: None for name in record["sensors"] if name in known_sensors}
        self._queued = {name: None for name in record.get("queued", ()) if name in known_sensors}
        due_at = record["due_at"]
        self._pending_until = due_at if self.pending and due_at is not None else inf
        self._advised_at = -inf if record["last_due_at"] is None else record["last_due_at"]
