"""The typed events that an engine emits. Consumers match on the class, not on a topic."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from edged.engine.messages import Label
from edged.engine.payloads import (
    AdvisoryPayload,
    AlertPayload,
    HealthPayload,
    PanelPayload,
    ProtectionPayload,
    ReplyPayload,
    StatePayload,
    Status,
)
from edged.engine.response_events import ResponseEvent

PayloadT = TypeVar("PayloadT")
LogLevel = Literal["info", "warning", "error"]


class Publication(NamedTuple, Generic[PayloadT]):
    """An event that is published over MQTT."""

    topic: str
    payload: PayloadT
    retain: bool

    @property
    def name(self) -> str:
        """The name of the alert or sensor that the event concerns."""
        return self.topic.rpartition("/")[2]


class AlertRaised(Publication[AlertPayload]):
    __slots__ = ()


class LatestAlertChanged(Publication[AlertPayload]):
    __slots__ = ()


class AdvisoryRaised(Publication[AdvisoryPayload]):
    __slots__ = ()


class ProtectionChanged(Publication[ProtectionPayload]):
    __slots__ = ()


class PanelChanged(Publication[PanelPayload]):
    __slots__ = ()


class StateChanged(Publication[StatePayload]):
    __slots__ = ()


class HealthChanged(Publication[HealthPayload]):
    __slots__ = ()


class CommandReplied(Publication[ReplyPayload]):
    __slots__ = ()


class LogEvent(NamedTuple):
    level: LogLevel
    event: str
    fields: dict[str, Any]


class LabelAdded(NamedTuple):
    label: Label


class IncidentAcknowledged(NamedTuple):
    alert: str
    incident: str  # the id of an incident or of a drill
    by: str | None  # who acknowledged it, where that is known


class IncidentDismissed(NamedTuple):
    """A person has dealt with an incident in another way than by acknowledging it."""

    alert: str
    incident: str
    verb: Literal["silenced", "resolved", "marked false"]
    by: str | None


class FiltersChanged(NamedTuple):
    """`Engine.filters` has changed, because a device was renamed."""


class SensorSnapshot(NamedTuple):
    value: str | None  # the last reading
    evidence_state: int | None  # the state that the model sees, or None for no evidence
    status: Status
    is_online: bool
    is_sounding: bool
    # When the finding last began or stopped sounding, or None if the sensor has no finding.
    finding_changed_at: float | None
    reading_state: int | None  # what `evidence_state` would be without the finding


class SensorChanged(NamedTuple):
    """Emitted only by an engine with `trace`, like the two events below."""

    time: float
    name: str
    snapshot: SensorSnapshot


class ContextChanged(NamedTuple):
    time: float
    name: str
    value: str | None


class PriorChanged(NamedTuple):
    time: float
    cause: str
    row: int
    is_held_over: bool  # the previous row still explains alarms for `grace`


Publications = list[Publication[Any]]
# The events that `Engine.take_events` returns, none of which is published over MQTT.
LocalEvent = (
    LogEvent
    | LabelAdded
    | IncidentAcknowledged
    | IncidentDismissed
    | ResponseEvent
    | FiltersChanged
    | SensorChanged
    | ContextChanged
    | PriorChanged
)
Event = Publication[Any] | LocalEvent
