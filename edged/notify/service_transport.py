"""Delivers notifications through a Home Assistant service, such as notify.mobile_app_NAME."""

import asyncio
from collections.abc import Callable
from hashlib import sha256

from edged.config.schema import Recipient
from edged.interop.home_assistant.client import Client, HomeAssistantError, Json
from edged.interop.home_assistant.registry import MOBILE_APP_PREFIX
from edged.notify.apprise_transport import ACKNOWLEDGE_REPLY, FALSE_REPLY
from edged.notify.notification import Notification, RecipientKey, ResultCallback, render_text
from edged.notify.tokens import TokenSigner
from edged.scheduling import start_task

DELIVERY_TIMEOUT_SECONDS = 45.0
BUTTON_EVENT = "mobile_app_notification_action"
_BUTTON_PREFIX = "edged "
# The companion app's keys: `push` is read on iOS, and the others on Android.
_IMMEDIATE = {"ttl": 0, "priority": "high"}
_APP_DATA_BY_URGENCY: dict[str, Json] = {
    "critical": {
        **_IMMEDIATE,
        "channel": "alarm_stream",
        "push": {"sound": {"name": "default", "critical": 1, "volume": 1.0}},
    },
    "high": {**_IMMEDIATE, "push": {"interruption-level": "time-sensitive"}},
    "low": {"push": {"interruption-level": "passive"}},
}


def build_service_data(service: str, title: str, message: str, urgency: str) -> Json:
    """Only the companion app gets `data`, because other services may refuse its keys."""
    service_data: Json = {"title": title, "message": message}
    if service.startswith(MOBILE_APP_PREFIX):
        service_data["data"] = dict(_APP_DATA_BY_URGENCY.get(urgency, {}))
    return service_data


class ServiceTransport:
    """`client` is None while Home Assistant is not connected."""

    def __init__(
        self,
        signer: TokenSigner,
        get_time: Callable[[], float],
        get_recipient: Callable[[RecipientKey], Recipient],
    ) -> None:
        self.client: Client | None = None
        self.has_buttons = False  # whether BUTTON_EVENT is received
        self._signer = signer
        self._get_time = get_time
        self._get_recipient = get_recipient
        self._tasks: set[asyncio.Task[None]] = set()

    def send(self, notification: Notification, on_result: ResultCallback) -> None:
        recipient = self._get_recipient(notification.recipient_key)

        async def deliver() -> None:
            on_result(await self._call_service(recipient, notification))

        self._tasks.add(task := start_task(deliver()))
        task.add_done_callback(self._tasks.discard)

    async def _call_service(self, recipient: Recipient, notification: Notification) -> str | None:
        """Return the reason for a failure, or None."""
        assert recipient.service
        if not self.client:
            return "Home Assistant is not connected"
        title, message = render_text(notification, self._get_time())
        data = build_service_data(recipient.service, title, message, notification.urgency)
        if "data" in data:
            data["data"] |= self._build_app_data(recipient, notification)
        try:
            async with asyncio.timeout(DELIVERY_TIMEOUT_SECONDS):
                await self.client.call_service(recipient.service, recipient.entity, data)
        except HomeAssistantError as error:
            return f"Home Assistant: {str(error).rstrip('.')}"
        except TimeoutError:
            return f"Home Assistant did not answer within {DELIVERY_TIMEOUT_SECONDS:g} s"
        return None

    def _build_app_data(self, recipient: Recipient, notification: Notification) -> Json:
        data: Json = {}
        # With a tag, a repeated delivery replaces the first. iOS limits it to 64 bytes.
        data["tag"] = sha256(f"{notification.home}/{notification.id}".encode()).hexdigest()[:32]
        if self.has_buttons and recipient.buttons and notification.incident:
            titles = {ACKNOWLEDGE_REPLY: "Acknowledge"} if notification.can_acknowledge else {}
            if not notification.is_drill and notification.kind != "acknowledged":
                titles[FALSE_REPLY] = "False alarm"
            token = self._signer.create_token(notification)
            data["actions"] = [
                {"action": f"{_BUTTON_PREFIX}{verb} {token}", "title": title}
                for verb, title in titles.items()
            ]
        return data


def parse_button_event(event: Json) -> tuple[str, str] | None:
    """Return the id and the text of the reply, if `event` is a press of one of edged's buttons."""
    action = event["data"].get("action")
    if isinstance(action, str) and action.startswith(_BUTTON_PREFIX):
        return str(event["context"]["id"]), action.removeprefix(_BUTTON_PREFIX)
    return None
