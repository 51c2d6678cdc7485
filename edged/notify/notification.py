"""A notification on its way to a recipient, and the interface of what carries it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from edged.engine.response_events import URGENCIES, NotificationKind, Urgency
from edged.engine.wording import format_duration_in_words

LATE_AFTER_SECONDS = 60.0
DEFAULT_HOME_NAME = "home"

# Called with None for a delivery, or with the reason for a failure, which holds no secret.
ResultCallback = Callable[[str | None], None]


class RecipientKey(NamedTuple):
    home: str
    name: str

    def __str__(self) -> str:
        return f"{self.home}/{self.name}"


class Notification(NamedTuple):
    """Stored as a JSON object with these keys, so a new field needs a default."""

    id: str
    home: str
    recipient: str
    kind: NotificationKind
    urgency: Urgency
    subject: str
    title: str
    message: str
    created_at: float  # on the engines' timeline
    alert: str | None = None
    incident: str | None = None
    is_drill: bool = False
    can_acknowledge: bool = False
    missed_text: str | None = None  # of the undelivered alert that it replaced

    @property
    def recipient_key(self) -> RecipientKey:
        return RecipientKey(self.home, self.recipient)

    @property
    def is_advisory(self) -> bool:
        return self.kind == "advisory"


class Transport(Protocol):
    def send(self, notification: Notification, on_result: ResultCallback) -> None:
        """Start a delivery. `on_result` is called exactly once, on the loop, within a timeout."""


def supersede(undelivered: Notification, newer: Notification) -> Notification:
    """An acknowledgement or an all-clear must still tell the recipient what it missed."""
    if newer.kind not in ("acknowledged", "closed"):
        return newer
    missed_text = undelivered.missed_text
    if undelivered.kind in ("alert", "escalation", "reminder"):
        missed_text = f"{undelivered.title}. {undelivered.message}"
    urgency = max(undelivered.urgency, newer.urgency, key=URGENCIES.index)
    return newer._replace(missed_text=missed_text, urgency=urgency)


def render_text(notification: Notification, now: float) -> tuple[str, str]:
    """Return the title and the message, as plain text."""
    title, paragraphs = notification.title, [notification.message]
    if notification.home != DEFAULT_HOME_NAME:
        title += f" ({notification.home})"
    if notification.missed_text:
        paragraphs.append(f"This could not be delivered earlier: {notification.missed_text}")
    if (age := now - notification.created_at) > LATE_AFTER_SECONDS:
        paragraphs.append(f"This message was delayed by {format_duration_in_words(age)}.")
    return title, "\n\n".join(paragraphs)
