"""The events that say who is to be told and which action is to run. None is published by itself."""

from typing import Literal, NamedTuple

Urgency = Literal["low", "normal", "high", "critical"]
URGENCIES: tuple[Urgency, ...] = ("low", "normal", "high", "critical")
NotificationKind = Literal["alert", "escalation", "reminder", "acknowledged", "closed", "advisory"]
ActionOutcome = Literal["cancelled", "verified", "failed"]


class NotificationRequested(NamedTuple):
    id: str
    recipient: str
    kind: NotificationKind
    urgency: Urgency
    subject: str  # a later notification with the same subject states the present state
    title: str
    message: str
    unix_time: float
    alert: str | None = None
    incident: str | None = None  # the id of an incident or of a drill
    is_drill: bool = False
    can_acknowledge: bool = False


class ActionRequested(NamedTuple):
    action: str
    alert: str
    incident: str
    is_closing: bool  # send `on_close` instead of `payload`


class ActionFinished(NamedTuple):
    action: str
    alert: str
    incident: str
    outcome: ActionOutcome


ResponseEvent = NotificationRequested | ActionRequested | ActionFinished
