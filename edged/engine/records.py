"""The schemas of the records that an engine saves. Their keys are part of the store format.

A key that a later release adds is `NotRequired` and has a default where it is read. Any other
change needs a new format version and a migration.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, Protocol, TypedDict

from edged.engine.payloads import AlertPayload, OpenedBy

Record = Mapping[str, Any]

CLOCK_KEY = "clock"


class PersistentComponent(Protocol):
    key: str
    # Whether a change should be committed at once, rather than with the next routine commit.
    is_urgent: bool

    def to_record(self) -> Record: ...

    def restore(self, record: Any) -> None: ...


class RecordChanges(NamedTuple):
    records: dict[str, Record]
    is_urgent: bool


class ClockRecord(TypedDict):
    time: float
    origin: float


class DeviceClockRecord(TypedDict):
    newest: float | None
    offset: float | None
    recent: list[tuple[float, str]]


class ChannelRecord(TypedDict):
    """Stored as context/NAME."""

    value: str | None
    since: float
    clears_at: float | None
    offline: list[str]
    unavailable: bool
    stale: bool
    lows: list[list[float]]
    last_seen: NotRequired[float]
    reported: NotRequired[bool]
    device_clock: NotRequired[DeviceClockRecord | None]
    mode: NotRequired[str | None]  # of a panel
    arms_at: NotRequired[float | None]  # of edged's own panel, like the next
    has_been_armed: NotRequired[bool]


class FindingRecord(TypedDict):
    start: float
    changed: float
    sounding: bool
    sounded_before: float
    latest_start: float


class FaultScoreRecord(TypedDict):
    score: float
    began: float
    updated: float
    fading: float


class AlarmRecord(TypedDict):
    raised: bool
    unsettled: bool
    onset: float | None
    began_by: float | None
    counts_at: float | None
    cleared_at: float | None
    cleared_by: float | None
    values: list[str]


class SensorRecord(ChannelRecord):
    """Stored as sensor/NAME."""

    finding: FindingRecord | None
    erratic: FaultScoreRecord
    dead: FaultScoreRecord
    broken: bool
    test_ends: float | None
    fingerprint: NotRequired[int]
    alarm: NotRequired[AlarmRecord]
    alarm_text: NotRequired[str]
    live_alarm: NotRequired[bool]
    signals: NotRequired[list[str]]
    battery: NotRequired[float | None]
    bypassed_until: NotRequired[float | None]


class InactivityRecord(SensorRecord):
    """Stored as sensor/NAME, for `kind: inactivity`."""

    idle_since: float
    last_member: str | None
    movement_starts: dict[str, float]
    blind_since: float | None
    recovers_at: float
    away: bool


class HoldoverRecord(TypedDict):
    row: int
    ended: float
    swept: bool


class CauseRecord(TypedDict):
    """Stored as cause/NAME."""

    peaks: list[HoldoverRecord]


class TrackedRecord(TypedDict):
    """Stored as tracked/NAME,NAME."""

    states: list[list[str]]
    previous: list[float] | None


class BackstopRecord(TypedDict):
    met_at: float | None
    enabled_at: float | None
    starts: dict[str, float]
    ended: Sequence[tuple[float, float, str]]


class BelowThresholdRecord(TypedDict):
    sensors: list[str]
    due_at: float | None
    last_due_at: float | None
    queued: NotRequired[list[str]]


class AlertRecord(TypedDict):
    """Stored as alert/NAME."""

    incidents: int
    alerts: int
    drills: int
    id: str | None
    posterior: float
    above_since: float | None
    announced_at: float | None
    threshold_announced: bool
    announced: dict[str, float]
    acknowledged_until: float | None
    silenced_until: float | None
    silenced_sensors: list[str]
    last_id: str | None
    first_alarm: float | None
    last_alarm: float | None
    opened_at: NotRequired[float | None]
    opened_by: NotRequired[OpenedBy | None]
    backstop_reached: NotRequired[bool]
    reminders: NotRequired[int]
    silenced_at: NotRequired[float]
    backstops: NotRequired[dict[str, BackstopRecord]]
    below_threshold: NotRequired[BelowThresholdRecord]


class ExitRecord(TypedDict):
    door: str | None
    grace_end: float | None
    opened_at: float | None


class WalkTestRecord(TypedDict):
    ends_at: float | None
    tested: list[str]


class ZigbeeBinding(TypedDict):
    ieee: str
    configured: str  # the device's topic in the home file
    current: str
    removed: bool


class ZigbeeRecord(TypedDict):
    bindings: dict[str, ZigbeeBinding]
    unlisted: dict[str, list[str]]


class EpisodeRecord(TypedDict):
    title: str
    sensors: list[str]
    changed_at: float
    active: bool
    active_before: float
    advised_at: float | None
    restore_delay: float
    restored: bool


class SupervisionRecord(TypedDict):
    episodes: dict[str, EpisodeRecord]


class PublisherRecord(TypedDict):
    advisories: int
    latest: dict[str, AlertPayload]
