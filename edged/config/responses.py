"""Validates the recipients and the actions of a home."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from edged.config.entities import ID_PATTERN
from edged.config.fields import NAME_PATTERN
from edged.config.schema import Action, Home, Recipient
from edged.config.validation_errors import KeyPath, ValidationIssue
from edged.errors import format_suggestion

HIDDEN_URL = "hidden://"
MAX_RESPONSE_COUNT = 100  # of recipients, and of actions
MAX_PAYLOAD_BYTES = 4096

Issues = Iterator[ValidationIssue]


def validate_responses(home: Home) -> Issues:
    for section, entries in (("recipients", home.recipients), ("actions", home.actions)):
        if len(entries) > MAX_RESPONSE_COUNT:
            message = f"{len(entries):,} entries exceed the maximum of {MAX_RESPONSE_COUNT}"
            yield ValidationIssue((section,), message)
        for name, entry in entries.items():
            if not NAME_PATTERN.fullmatch(name):
                message = "a name must be 1 to 100 letters, digits, _ or -"
                yield ValidationIssue((section, name), message)
            for alert in entry.alerts:
                if alert not in home.alerts:
                    message = f"unknown alert '{alert}'{format_suggestion(alert, home.alerts)}"
                    yield ValidationIssue((section, name, "alerts"), message)
    for name, recipient in home.recipients.items():
        yield from _validate_recipient(recipient, ("recipients", name))
    for name, action in home.actions.items():
        yield from _validate_action(action, ("actions", name))


def _validate_recipient(recipient: Recipient, path: KeyPath) -> Issues:
    if recipient.service:
        if recipient.url or recipient.url_file:
            yield ValidationIssue(path, "set `service` or a URL, not both")
    elif recipient.entity:
        yield ValidationIssue((*path, "entity"), "`entity` needs `service`", is_missing_value=True)
    elif recipient.url and recipient.url_file:
        yield ValidationIssue(path, "set `url` or `url_file`, not both")
    elif not (recipient.url or recipient.url_file):
        yield ValidationIssue(path, "add `url` or `url_file`, or `service`", is_missing_value=True)
    elif recipient.url_file and "://" in recipient.url_file:
        yield ValidationIssue((*path, "url_file"), "expected a file's path; a URL goes in `url`")


def _validate_action(action: Action, path: KeyPath) -> Issues:
    if action.service:
        yield from _validate_service_call(action, path)
    elif action.entity:
        yield ValidationIssue((*path, "entity"), "`entity` needs `service`", is_missing_value=True)
    if (verify := action.verify) and len(verify.model_fields_set & {"topic", "entity"}) != 1:
        yield ValidationIssue((*path, "verify"), "set either `topic` or `entity`")
    for key in ("alerts",) if action.service or action.entity else ("alerts", "topic", "payload"):
        if getattr(action, key) in (None, ()):
            yield ValidationIssue(path, f"add `{key}`", is_missing_value=True)
    if action.topic and (set(action.topic) & set("+#") or action.topic.startswith("$")):
        message = "a topic to publish on cannot contain + or #, or start with $"
        yield ValidationIssue((*path, "topic"), message)
    for key, payload in (("payload", action.payload), ("on_close", action.on_close)):
        if payload and len(payload.encode()) > MAX_PAYLOAD_BYTES:
            yield ValidationIssue((*path, key), f"exceeds the maximum of {MAX_PAYLOAD_BYTES} bytes")
    if action.topic and action.verify and action.verify.topic == action.topic:
        message = "the command would confirm itself; give the topic on which the device reports"
        yield ValidationIssue((*path, "verify", "topic"), message)


def _validate_service_call(action: Action, path: KeyPath) -> Issues:
    if action.topic:
        yield ValidationIssue(path, "set `topic` or `service`, not both")
    if action.on_close is not None and not ID_PATTERN.fullmatch(action.on_close):
        message = "with `service`, expected another service, such as siren.turn_off"
        yield ValidationIssue((*path, "on_close"), message)
    try:
        is_object = isinstance(from_json(action.payload or "{}", allow_inf_nan=False), dict)
    except ValueError:
        is_object = False
    if not is_object:
        message = """with `service`, expected a JSON object, such as '{"duration": 60}'"""
        yield ValidationIssue((*path, "payload"), message)


def hide_recipient_urls(data: dict[str, Any]) -> dict[str, Any]:
    """Return the data of a valid home file with HIDDEN_URL in place of each recipient's URL."""
    recipients = {
        name: entry | {"url": HIDDEN_URL} if "url" in entry else entry
        for name, entry in data.get("recipients", {}).items()
    }
    return data | {"recipients": recipients} if recipients else data
