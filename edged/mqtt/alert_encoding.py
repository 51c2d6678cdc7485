"""Edits a serialized alert or advisory that is sent late, or that exceeds the size limit."""

from pydantic_core import from_json, to_json

# Emptied first, in this order. The payload still has every field.
EMPTIED_FIELDS = ("evidence", "sensors", "causes", "context", "unknown", "health", "summary")
# Removed next, in this order. A person reads `title` and `message`, so they are last.
REMOVED_FIELDS = (
    *EMPTIED_FIELDS,
    *("opened_by", "prior", "threshold", "duration", "posterior", "time", "severity", "home"),
    *("incident", "message", "title"),
)


def is_alert_or_advisory(topic: str, payload: bytes) -> bool:
    """Any other durable message, such as a command for a valve, is sent verbatim."""
    is_own_topic = topic.rpartition("/")[0].endswith(("/alerts", "/advisories"))
    return is_own_topic and payload.startswith(b'{"id":')


def mark_alert_late(payload: bytes) -> bytes:
    """An advisory has no `late` field, and is returned unchanged."""
    alert = from_json(payload)
    return to_json(alert | {"late": True}) if "late" in alert else payload


def shorten_alert(payload: bytes, max_bytes: int) -> bytes:
    """The result has `shortened`, and every field that is not in REMOVED_FIELDS."""
    alert = from_json(payload) | {"shortened": True}
    items = alert.get("evidence") or alert.get("sensors", [])
    while len(items) > 1 and len(to_json(alert)) > max_bytes:
        del items[len(items) // 2 :]
    for key in EMPTIED_FIELDS:
        if key in alert and len(to_json(alert)) > max_bytes:
            alert[key] = type(alert[key])()
    for key in REMOVED_FIELDS:
        if len(to_json(alert)) > max_bytes:
            alert.pop(key, None)
    return to_json(alert)
