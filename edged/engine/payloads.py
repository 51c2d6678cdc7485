"""The schemas of the JSON that the engine publishes and reports. Users depend on every key."""

from typing import Literal

# pydantic, which generates the JSON Schema, cannot read typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from edged.config.schema import Severity

Reason = Literal["threshold", "backstop", "new_evidence", "reminder", "drill"]
OpenedBy = Literal["threshold", "backstop"]
Status = Literal[
    "ok",
    "unknown",
    "offline",
    "stale",
    "unreadable",
    "stuck",
    "broken",
    "bypassed",
    "fault",
    "tamper",
    "low_battery",
]
# A sensor has a set of these, and its status is the worst.
Condition = Status | Literal["removed", "never_received"]
AdvisoryType = Literal["below_threshold", "trouble", "restored", "closed"]
ProtectionLevel = Literal["ok", "degraded", "unprotected"]


class Evidence(TypedDict):
    """One sensor's contribution to an alert."""

    sensor: str
    state: str
    since: str
    alone: float
    bayes_factor: float


class AlertPayload(TypedDict):
    """An alert, as published on edged/HOME/alerts/NAME."""

    id: str
    incident: str
    home: str
    alert: str
    severity: Severity
    reason: Reason
    time: str
    late: bool
    posterior: float
    prior: float
    threshold: float
    summary: str
    evidence: list[Evidence]
    causes: dict[str, float | dict[str, float]]
    context: dict[str, str]
    unknown: list[str]
    health: dict[str, Status]
    opened_by: OpenedBy | None  # None for a drill
    title: str
    message: str


class AdvisoryPayload(TypedDict):
    """An advisory, as published on edged/HOME/advisories/TYPE."""

    id: str
    home: str
    type: AdvisoryType
    time: str
    urgent: bool
    alert: str | None
    incident: str | None
    duration: float | None  # of the incident that closed, in seconds
    sensors: list[str]
    title: str
    message: str


class AlertProtection(TypedDict):
    status: ProtectionLevel
    reasons: list[str]


class ProtectionPayload(AlertProtection):
    """The home's protection, as retained on edged/HOME/protection."""

    alerts: dict[str, AlertProtection]


class StatePayload(TypedDict):
    posterior: float
    active: bool
    incident: str | None
    acknowledged: bool
    silenced: bool
    time: str


class HealthPayload(TypedDict):
    status: Status
    bayes_factor: float
    detail: str
    conditions: list[Condition]


class PanelPayload(TypedDict):
    """The alarm panel, as retained on edged/HOME/panel if it is edged's own."""

    state: str | None  # the mode, or else arming, pending or triggered
    mode: str | None
    until: str | None  # the end of the exit or entry delay
    own: bool  # whether `arm` and `disarm` apply
    has_code: bool
    never_armed: bool


class PanelStatus(PanelPayload):
    unguarded: list[str]  # a clause for each intrusion sensor that is open or cannot report


class ReplyPayload(TypedDict):
    ok: bool
    detail: str


class AlertStatus(StatePayload):
    threshold: float
    impossible: bool


class UnreadableMessage(TypedDict):
    time: str
    reason: str
    payload: str


class ChannelStatus(TypedDict):
    status: Status
    detail: str
    since: str | None
    topics: list[str]
    messages: int
    unreadable: int
    last_unreadable: UnreadableMessage | None


class SensorStatus(ChannelStatus):
    reading: str
    finding: bool
    bayes_factor: float
    name: str
    kind: str | None
    room: str | None
    conditions: list[Condition]
    battery: float | None
    last_seen: str | None
    bypassed_until: str | None


class ContextStatus(ChannelStatus):
    value: str | None


class TroubleStatus(TypedDict):
    title: str
    message: str
    sensors: list[str]


class WalkTestStatus(TypedDict):
    until: str | None  # None once it has ended
    tested: list[str]
    untested: list[str]


class HomeStatus(TypedDict):
    home: str
    protection: ProtectionPayload
    troubles: list[TroubleStatus]
    walk_test: WalkTestStatus | None
    panel: PanelStatus | None
    alerts: dict[str, AlertStatus]
    sensors: dict[str, SensorStatus]
    context: dict[str, ContextStatus]
