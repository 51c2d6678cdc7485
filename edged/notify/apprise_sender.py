"""Sends one message through Apprise. The daemon's own process never imports this module.

Apprise's log holds parts of URLs, so none of it is passed on: a failure's reason is built here.
"""

import json
import logging
import re
import time
from typing import Any, NamedTuple

import apprise
from apprise.plugins import url_to_dict

from edged.errors import InputError
from edged.notify.worker_protocol import OutgoingMessage

SOCKET_TIMEOUT_SECONDS = 10.0
REPLY_TOPIC_SUFFIX = "-reply"
MAX_NTFY_TOPIC_LENGTH = 64
PUBLIC_NTFY_HOST = "ntfy.sh"

_URGENCY_INDICES = {"low": 0, "normal": 1, "high": 2, "critical": 3}
_GROWL_SCALE = ("moderate", "normal", "high", "emergency")
_APPLE_SCALE = ("passive", "active", "timeSensitive", "critical")
# Plugin class -> its parameter, and that parameter's value for each urgency.
_PRIORITIES: dict[str, tuple[str, tuple[object, ...]]] = {
    "NotifyNtfy": ("priority", ("low", "default", "high", "max")),
    "NotifyPushover": ("priority", _GROWL_SCALE),
    "NotifyGotify": ("priority", _GROWL_SCALE),
    "NotifyJoin": ("priority", _GROWL_SCALE),
    "NotifyProwl": ("priority", _GROWL_SCALE),
    "NotifyOpsgenie": ("priority", _GROWL_SCALE),
    "NotifyPushSafer": ("priority", _GROWL_SCALE),
    "NotifyFCM": ("priority", ("low", "normal", "high", "max")),
    "NotifyPagerTree": ("urgency", ("low", "medium", "high", "critical")),
    "NotifyBark": ("level", _APPLE_SCALE),
    "NotifyTelegram": ("silent", (True, False, False, False)),
}
_EMAIL_PRIORITIES = ("5", "3", "1", "1")
# Every other service gets the type, from which many derive a colour or a severity.
_TYPES = ("info", "info", "warning", "failure")
# An acknowledgement in edged cannot stop Pushover's repeats, so they end by themselves.
_PUSHOVER_DEFAULTS = {"interval": 60, "expire": 600}
_MARKDOWN_SYNTAX = re.compile(r"[*_`~|<>\[\]\\]")
_HTTP_HINTS = {
    401: "check the credentials in its URL",
    403: "check the credentials in its URL, and their permissions",
    404: "check its URL",
    429: "the service's rate limit or quota is used up",
}

# Without images, because their URLs would make a phone contact a third party.
_ASSET = apprise.AppriseAsset(
    app_id="edged", app_desc="edged", image_url_mask="", image_url_logo="", async_mode=False
)
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").addHandler(logging.NullHandler())


class NtfyServer(NamedTuple):
    base_url: str
    basic_auth: tuple[str, str] | None
    token: str | None
    verify: bool | str


class Destination:
    """A validated URL. Raises InputError if Apprise cannot use it."""

    def __init__(self, url: str) -> None:
        self._url = url
        plugin = self._create_plugin({})
        self._class_name = type(plugin).__name__
        self.service_name = str(plugin.service_name)
        self.ntfy_server: NtfyServer | None = None
        self.reply_topic = ""
        self.is_public_ntfy = False
        if self._class_name == "NotifyNtfy":
            self._read_ntfy_settings(plugin)

    def _create_plugin(self, overrides: dict[str, Any]) -> Any:
        arguments = url_to_dict(self._url)  # type: ignore[no-untyped-call]
        if arguments:
            arguments.setdefault("overflow", "truncate")  # or the service would reject it forever
            arguments.setdefault("cto", SOCKET_TIMEOUT_SECONDS)
            arguments.setdefault("rto", SOCKET_TIMEOUT_SECONDS)
            for key, value in overrides.items():
                if isinstance(value, dict):
                    arguments[key] = value | (arguments.get(key) or {})
                elif key not in _PUSHOVER_DEFAULTS or key not in arguments:
                    arguments[key] = value
        plugin = apprise.Apprise.instantiate(arguments, _ASSET) if arguments else None
        if plugin is None:
            is_web_url = self._url.lower().startswith(("http://", "https://"))
            hint = "; for a webhook write json:// or jsons://, and for ntfy ntfy:// or ntfys://"
            raise InputError(f"Apprise does not accept its URL{hint if is_web_url else ''}")
        return plugin

    def _read_ntfy_settings(self, plugin: Any) -> None:
        if not plugin.topics:
            raise InputError("its ntfy URL has no valid topic")
        is_cloud = plugin.mode == "cloud"
        self.is_public_ntfy = is_cloud or plugin.host.lower() == PUBLIC_NTFY_HOST
        port = f":{plugin.port}" if plugin.port else ""
        base_url = f"{'https' if plugin.secure else 'http'}://{plugin.host}{port}"
        self.ntfy_server = NtfyServer(
            plugin.cloud_notify_url if is_cloud else base_url,
            plugin.request_auth if plugin.auth == "basic" else None,
            plugin.token if plugin.auth == "token" else None,
            plugin.verify_certificate,
        )
        max_length = MAX_NTFY_TOPIC_LENGTH - len(REPLY_TOPIC_SUFFIX)
        self.reply_topic = plugin.topics[0][:max_length] + REPLY_TOPIC_SUFFIX

    def send(self, content: OutgoingMessage) -> str | None:
        """Block until the service answers. Return the reason for a failure, or None."""
        try:
            return self._notify(content)
        except Exception as error:  # its text may hold the URL
            return f"Apprise raised {type(error).__name__}"

    def _notify(self, content: OutgoingMessage) -> str | None:
        level, started_at = _URGENCY_INDICES[content["urgency"]], time.monotonic()
        sender = apprise.Apprise(asset=_ASSET)
        plugin = self._create_plugin(self._build_overrides(content, level))
        sender.add(plugin)
        # Declared as text, a body is escaped for HTML or Markdown. A Markdown title is not.
        title, message = content["title"], content["message"]
        is_markdown = plugin.resolve_format(apprise.NotifyFormat.TEXT) == "markdown"
        if is_markdown and _MARKDOWN_SYNTAX.search(title):
            title, message = "", f"{title}\n\n{message}"
        result = sender.notify(
            message,
            title,
            _TYPES[level],
            body_format=apprise.NotifyFormat.TEXT,
            interpret_escapes=False,
        )
        if result:
            return None
        log_text = " ".join(entry.message for entry in result.logs())
        if match := re.search(r"error=([1-5]\d\d)", log_text):
            return describe_http_status(int(match[1]))
        if time.monotonic() - started_at >= min(plugin.request_timeout):
            return "the service did not answer in time"
        if "connection error" in log_text.lower():
            return "the service cannot be reached, or refuses the connection or the login"
        return "the service did not accept the message"

    def _build_overrides(self, content: OutgoingMessage, level: int) -> dict[str, Any]:
        overrides: dict[str, Any] = {}
        if priority := _PRIORITIES.get(self._class_name):
            overrides[priority[0]] = priority[1][level]
        if self._class_name == "NotifyPushover":
            overrides |= _PUSHOVER_DEFAULTS
        elif self._class_name == "NotifyEmail":
            overrides["headers"] = {"X-Priority": _EMAIL_PRIORITIES[level]}
        elif self._class_name in ("NotifyJSON", "NotifyForm"):
            overrides["payload"] = content["fields"]
        elif self.ntfy_server and content["buttons"]:
            reply_url = f"{self.ntfy_server.base_url}/{self.reply_topic}"
            actions = [
                {"action": "http", "label": label, "url": reply_url, "body": reply, "clear": True}
                for label, reply in content["buttons"].items()
            ]
            overrides["actions"] = json.dumps(actions)
        return overrides


def describe_http_status(status: int) -> str:
    hint = _HTTP_HINTS.get(status)
    return f"the service answered HTTP {status}{f'; {hint}' if hint else ''}"
