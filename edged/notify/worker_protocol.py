"""The JSON lines between the daemon and its delivery worker."""

from typing import Literal, TypedDict


class OutgoingMessage(TypedDict):
    title: str
    message: str
    urgency: str
    buttons: dict[str, str]  # label -> the reply that it sends
    fields: dict[str, str]  # added to a webhook's payload


class WorkerRecipient(TypedDict):
    url: str
    has_buttons: bool


class ConfigureRequest(TypedDict):
    type: Literal["configure"]
    recipients: dict[str, WorkerRecipient]  # all of them, by HOME/NAME


class SendRequest(TypedDict):
    type: Literal["send"]
    number: int
    recipient: str
    content: OutgoingMessage


class Configured(TypedDict):
    type: Literal["configured"]
    errors: dict[str, str]  # by recipient
    public_ntfy: list[str]  # the recipients that share the quota of ntfy.sh


class Accepted(TypedDict):
    """Answers a SendRequest at once, and so shows that the worker is not stalled."""

    type: Literal["accepted"]


class SendResult(TypedDict):
    type: Literal["result"]
    number: int
    failure: str | None


class ReplyReceived(TypedDict):
    type: Literal["reply"]
    id: str
    text: str


class ReplyStatus(TypedDict):
    type: Literal["reply_status"]
    recipients: list[str]
    failure: str | None


WorkerRequest = ConfigureRequest | SendRequest
WorkerEvent = Configured | Accepted | SendResult | ReplyReceived | ReplyStatus
